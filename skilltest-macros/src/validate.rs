//! Step two: every mistake at once, each at its own token.

use std::collections::HashSet;

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Error, Expr, ExprLit, FnArg, ItemFn, Lit, LitInt, LitStr, Result, Type};

use crate::parse::{Argument, Arguments, Fake};

pub(crate) struct Case {
    pub skill: LitStr,
    pub prompt: Box<Expr>,
    pub files: Vec<LitStr>,
    pub timeout: Option<u32>,
    pub runs: Option<u32>,
    pub conversation: Conversation,
    pub fakes: Vec<Fake>,
    pub function: ItemFn,
}

#[derive(Default)]
pub(crate) struct Conversation {
    pub replies: Vec<Expr>,
    pub user: Option<Box<Expr>>,
    pub user_turns: Option<u32>,
}

#[derive(Default)]
struct Mistakes(Vec<Error>);

pub(crate) fn validate(arguments: Arguments, function: ItemFn) -> Result<Case> {
    let mut mistakes = Mistakes::default();
    let (mut skill, mut prompt, mut files, mut timeout, mut runs) =
        (None, None, Vec::new(), None, None);
    let (mut conversation, mut fakes) = (Conversation::default(), Vec::new());
    let mut seen = HashSet::new();
    for (name, argument) in arguments.0 {
        if !seen.insert(name.to_string()) && name != "fake" {
            mistakes.add(&name, format!("`{name}` is given twice"));
        }
        match argument {
            Argument::Skill(text) => {
                mistakes.not_blank(&text);
                skill = Some(text);
            }
            Argument::Prompt(text) => {
                mistakes.some_text(&text);
                prompt = Some(text);
            }
            Argument::Files(paths) => {
                paths.iter().for_each(|path| mistakes.inside_workspace(path));
                files = paths;
            }
            Argument::Timeout(number) => timeout = mistakes.positive(&number),
            Argument::Runs(number) => runs = mistakes.positive(&number),
            Argument::Replies(texts) => {
                texts.iter().for_each(|text| mistakes.some_text(text));
                conversation.replies = texts;
            }
            Argument::User(text) => {
                mistakes.some_text(&text);
                conversation.user = Some(text);
            }
            Argument::UserTurns(number) => conversation.user_turns = mistakes.positive(&number),
            Argument::Fake(fake) => {
                mistakes.fake(&fake);
                fakes.push(fake);
            }
        }
    }
    for required in ["skill", "prompt"].into_iter().filter(|name| !seen.contains(*name)) {
        mistakes.0.push(Error::new(Span::call_site(), format!("missing `{required} = \"...\"`")));
    }
    if conversation.user_turns.is_some() && conversation.user.is_none() {
        mistakes
            .0
            .push(Error::new(Span::call_site(), "`user_turns` limits a `user`, and there is none"));
    }
    mistakes.function(&function);

    match (skill, prompt, mistakes.combined()) {
        (Some(skill), Some(prompt), None) => {
            Ok(Case { skill, prompt, files, timeout, runs, conversation, fakes, function })
        }
        (.., error) => Err(error.expect("a missing argument is a mistake")),
    }
}

impl Mistakes {
    fn add(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.0.push(Error::new_spanned(tokens, message));
    }

    fn not_blank(&mut self, text: &LitStr) {
        if text.value().trim().is_empty() {
            self.add(text, "this cannot be empty");
        }
    }

    fn some_text(&mut self, text: &Expr) {
        if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = text {
            self.not_blank(text);
        }
    }

    fn fake(&mut self, fake: &Fake) {
        self.not_blank(&fake.program);
        let mut unseen = HashSet::from(["when", "stdout", "stderr", "exit_code"]);
        for (name, _) in fake.fields.iter().filter(|(name, _)| !unseen.remove(&*name.to_string())) {
            self.add(name, "expected `when`, `stdout`, `stderr` or `exit_code`, each at most once");
        }
    }

    fn inside_workspace(&mut self, path: &LitStr) {
        let text = path.value();
        if text.is_empty()
            || text.starts_with(['/', '\\'])
            || text.split(['/', '\\']).any(|part| part == "..")
        {
            self.add(
                path,
                "a file is staged at the path as written, so write a relative one without `..`",
            );
        }
    }

    fn positive(&mut self, number: &LitInt) -> Option<u32> {
        let value =
            number.base10_parse().ok().filter(|value| *value > 0 && number.suffix().is_empty());
        if value.is_none() {
            self.add(number, "expected a whole number from 1 up");
        }
        value
    }

    fn function(&mut self, function: &ItemFn) {
        const PARAMETER: &str = "a case takes one parameter, `attempt: &skilltest::Attempt`";
        let signature = &function.sig;
        match signature.inputs.first() {
            None => self.add(&signature.ident, PARAMETER),
            Some(FnArg::Typed(typed)) if matches!(&*typed.ty, Type::Reference(to) if to.mutability.is_none()) =>
                {}
            Some(other) => self.add(other, PARAMETER),
        }
        signature.inputs.iter().skip(1).for_each(|extra| self.add(extra, PARAMETER));
        if signature.generics.params.len() > signature.generics.lifetimes().count() {
            self.add(&signature.generics, "a case cannot be generic");
        }
        for attribute in &function.attrs {
            match attribute.path().segments.last().map(|last| last.ident.to_string()).as_deref() {
                Some("should_panic") => self.add(
                    attribute,
                    "`#[should_panic]` would pass when the agent crashes; assert what you expect",
                ),
                Some("test") => {
                    self.add(attribute, "`#[skill_eval]` makes the test; remove this attribute")
                }
                _ => {}
            }
        }
    }

    fn combined(self) -> Option<Error> {
        self.0.into_iter().reduce(|mut all, next| {
            all.combine(next);
            all
        })
    }
}
