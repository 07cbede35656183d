//! Step three: a `#[test]` and an entry in skilltest's list of cases.
//!
//! Each target runs exactly one of them. With `harness = false` the compiler drops the `#[test]`,
//! and in an ordinary target nobody reads the list.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Ident, ItemFn, Meta, ReturnType, parse_quote};

use crate::parse::Fake;
use crate::validate::{Row, Step, Table};

pub(crate) fn expand(Table { rows, mut function }: Table) -> TokenStream {
    let name = function.sig.ident.clone();
    let cfgs: Vec<Attribute> =
        function.attrs.iter().filter(|a| a.path().is_ident("cfg")).cloned().collect();
    let ignores: Vec<Attribute> =
        function.attrs.extract_if(.., |a| a.path().is_ident("ignore")).collect();
    let cfgs = quote!(#(#cfgs)*);
    let ignore = |row: &Row| {
        let own = row.skip.as_ref().map(|reason| parse_quote!(#[ignore = #reason]));
        own.or_else(|| ignores.first().cloned())
    };
    let test = |row: &Row| {
        let ignore: Option<Attribute> = ignore(row);
        quote!(#ignore #[::core::prelude::v1::test])
    };

    let declarations = rows.iter().map(|row| {
        let (item, text) = (declaration_of(&name, row), name.unraw().to_string());
        let (eval, body) = (eval(row), body(&function, row));
        let ignored = optional(ignore(row).map(|ignore| match ignore.meta {
            Meta::NameValue(reason) => reason.value.to_token_stream(),
            _ => quote!(""),
        }));
        let row = optional(row.name.as_ref().map(|name| name.unraw().to_string()));
        quote! {
            #cfgs
            #[::skilltest::__private::linkme::distributed_slice(::skilltest::__private::DECLARATIONS)]
            #[linkme(crate = ::skilltest::__private::linkme)]
            #[allow(non_upper_case_globals, clippy::let_unit_value, clippy::unit_arg)]
            static #item: ::skilltest::__private::Declaration = ::skilltest::__private::Declaration {
                module: ::core::module_path!(),
                function: #text,
                row: #row,
                ignored: #ignored,
                eval: || #eval,
                body: #body,
            };
        }
    });
    let items = Vec::from_iter(rows.iter().map(|row| declaration_of(&name, row)));
    let names = Vec::from_iter(rows.iter().filter_map(|row| row.name.as_ref()));
    let attributes = Vec::from_iter(rows.iter().map(test));
    let tests = match names[..] {
        [] => quote!(#cfgs #(#attributes)* fn #name() { #(#items.run_as_test();)* }),
        _ => {
            quote!(#function #cfgs mod #name { #(#attributes fn #names() { super::#items.run_as_test(); })* })
        }
    };
    quote!(#(#declarations)* #tests)
}

fn declaration_of(function: &Ident, row: &Row) -> Ident {
    let row = row.name.as_ref().map_or(String::new(), |name| format!("__{}", name.unraw()));
    format_ident!("__skill_eval_{}{row}", function.unraw())
}

fn eval(Row { skill, prompt, steps, .. }: &Row) -> TokenStream {
    let steps = steps.iter().map(|step| match step {
        Step::Call(method, value) => {
            let method = format_ident!("{method}");
            quote!(.#method(#value))
        }
        Step::Timeout(seconds) => {
            let seconds = u64::from(*seconds);
            quote!(.timeout(::core::time::Duration::from_secs(#seconds)))
        }
        Step::Setup(function) => {
            quote_spanned!(function.span()=> .setup(::skilltest::__private::setup(#function)))
        }
        Step::Fake(Fake { program, fields }) => {
            let fields = fields.iter().map(|(name, value)| quote!(.#name(#value)));
            quote!(.fake(::skilltest::Fake::new(#program) #(#fields)*))
        }
    });
    quote!({
        let (skill, prompt): (&str, &str) = (#skill, #prompt);
        ::skilltest::Eval::new(skill, prompt) #(#steps)*
    })
}

/// A closure that calls the function. Where the `#[test]` takes its name, it holds the function too.
fn body(function: &ItemFn, Row { name: row, values, .. }: &Row) -> TokenStream {
    let (name, attempt) =
        (&function.sig.ident, format_ident!("attempt", span = function.sig.inputs.span()));
    let mut call = quote!(#name(#attempt #(, #values)*));
    if function.sig.asyncness.is_some() {
        call = quote!(::skilltest::__private::block_on(#call));
    }
    let returned = match &function.sig.output {
        ReturnType::Type(_, returned) => returned.span(),
        ReturnType::Default => name.span(),
    };
    let conclusion = quote_spanned!(returned=> {
        let returned = #call;
        ::skilltest::__private::Returned::conclude(returned)
    });
    let function = row.is_none().then_some(function);
    quote!(|#attempt| { #function #conclusion })
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
