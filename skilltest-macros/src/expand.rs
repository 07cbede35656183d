//! Step three: a `#[test]` and an entry in skilltest's list of cases.
//!
//! Each target runs exactly one of them. With `harness = false` the compiler drops the `#[test]`,
//! and in an ordinary target nobody reads the list.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, ReturnType};

use crate::validate::Case;

pub(crate) fn expand(case: Case) -> TokenStream {
    let Case { skill, prompt, files, timeout, runs, mut function } = case;
    let name = function.sig.ident.clone();
    let text = name.unraw().to_string();
    let declaration = format_ident!("__skill_eval_{text}");
    let cfgs: Vec<Attribute> =
        function.attrs.iter().filter(|a| a.path().is_ident("cfg")).cloned().collect();
    let ignores: Vec<Attribute> =
        function.attrs.extract_if(.., |a| a.path().is_ident("ignore")).collect();
    let ignored = !ignores.is_empty();
    let [timeout, runs] = [timeout, runs].map(|number| match number {
        Some(number) => quote!(::core::option::Option::Some(#number)),
        None => quote!(::core::option::Option::None),
    });

    let attempt = format_ident!("attempt", span = function.sig.inputs.span());
    let mut call = quote!(#name(#attempt));
    if function.sig.asyncness.is_some() {
        call = quote!(::skilltest::__private::block_on(#call));
    }
    let returned = match &function.sig.output {
        ReturnType::Type(_, returned) => returned.span(),
        ReturnType::Default => name.span(),
    };
    let conclusion = quote_spanned!(returned=> { let returned = #call; ::skilltest::__private::Conclusion::conclude(returned) });

    quote! {
        #(#cfgs)*
        #[::skilltest::__private::linkme::distributed_slice(::skilltest::__private::DECLARATIONS)]
        #[linkme(crate = ::skilltest::__private::linkme)]
        #[allow(non_upper_case_globals, clippy::let_unit_value)]
        static #declaration: ::skilltest::__private::Declaration = ::skilltest::__private::Declaration {
            module: ::core::module_path!(),
            function: #text,
            file: ::core::file!(),
            line: ::core::line!(),
            skill: #skill,
            prompt: #prompt,
            files: &[#(#files),*],
            timeout: #timeout,
            runs: #runs,
            ignored: #ignored,
            body: |#attempt| {
                #function
                #conclusion
            },
        };

        #(#cfgs)*
        #(#ignores)*
        #[::core::prelude::v1::test]
        fn #name() {
            #declaration.run_as_test();
        }
    }
}
