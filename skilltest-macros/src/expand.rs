//! Step three: a `#[test]` and an entry in skilltest's list of cases.
//!
//! Each target runs exactly one of them. With `harness = false` the compiler drops the `#[test]`,
//! and in an ordinary target nobody reads the list.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, ReturnType};

use crate::parse::Fake;
use crate::validate::{Case, Conversation};

pub(crate) fn expand(case: Case) -> TokenStream {
    let Case { skill, prompt, files, timeout, runs, conversation, fakes, mut function } = case;
    let Conversation { replies, user, user_turns } = conversation;
    let name = function.sig.ident.clone();
    let text = name.unraw().to_string();
    let declaration = format_ident!("__skill_eval_{text}");
    let cfgs: Vec<Attribute> =
        function.attrs.iter().filter(|a| a.path().is_ident("cfg")).cloned().collect();
    let ignores: Vec<Attribute> =
        function.attrs.extract_if(.., |a| a.path().is_ident("ignore")).collect();
    let ignored = !ignores.is_empty();
    let [timeout, runs, user_turns] = [timeout, runs, user_turns].map(optional);
    let (user, fakes) = (optional(user), fakes.iter().map(fake));

    let attempt = format_ident!("attempt", span = function.sig.inputs.span());
    let mut call = quote!(#name(#attempt));
    if function.sig.asyncness.is_some() {
        call = quote!(::skilltest::__private::block_on(#call));
    }
    let returned = match &function.sig.output {
        ReturnType::Type(_, returned) => returned.span(),
        ReturnType::Default => name.span(),
    };
    let conclusion = quote_spanned!(returned=> { let returned = #call; ::skilltest::__private::Returned::conclude(returned) });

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
            replies: &[#(#replies),*],
            user: #user,
            user_turns: #user_turns,
            fakes: &[#(#fakes),*],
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

fn fake(Fake { program, fields }: &Fake) -> TokenStream {
    let field = |key: &str| {
        fields.iter().find(|(name, _)| name == key).map(|(_, value)| value.to_token_stream())
    };
    let when = optional(field("when"));
    let [stdout, stderr] = ["stdout", "stderr"].map(|key| field(key).unwrap_or(quote!("")));
    let exit_code = field("exit_code").unwrap_or(quote!(0));
    quote! {
        ::skilltest::__private::FakeDeclaration {
            program: #program,
            when: #when,
            stdout: #stdout,
            stderr: #stderr,
            exit_code: #exit_code,
        }
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
