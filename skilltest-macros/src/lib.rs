//! The `#[skill_eval]` attribute. Use it through the `skilltest` crate, which documents it.

mod expand;
mod parse;
mod validate;

use proc_macro::TokenStream;
use syn::ItemFn;

#[allow(missing_docs, reason = "rustdoc would append them to those of the re-export")]
#[proc_macro_attribute]
pub fn skill_eval(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expansion = syn::parse::<ItemFn>(item).and_then(|function| {
        let arguments = syn::parse(arguments)?;
        validate::validate(arguments, function).map(expand::expand)
    });
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}
