//! Step two: every mistake at once, each at its own token.

use std::collections::HashSet;

use proc_macro2::Span;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Ident;
use syn::{Error, Expr, ExprLit, FnArg, ItemFn, Lit, LitInt, LitStr, Result, Type};

use crate::parse::{Argument, Arguments, Fake};

pub(crate) struct Table {
    /// Without a `case`, there is one row, which has no name.
    pub rows: Vec<Row>,
    pub function: ItemFn,
}

#[derive(Clone, Default)]
pub(crate) struct Row {
    pub name: Option<Ident>,
    pub skill: Option<Expr>,
    pub prompt: Option<Expr>,
    pub skip: Option<LitStr>,
    /// All that is one call of the builder, in order.
    pub steps: Vec<Step>,
    /// The values of the function's further parameters.
    pub values: Vec<Expr>,
}

#[derive(Clone)]
pub(crate) enum Step {
    /// A method's name, and the value that it is given as it is.
    Call(&'static str, TokenStream),
    Setup(Expr),
    Timeout(u32),
    Fake(Fake),
}

impl Step {
    fn call(method: &'static str, value: impl ToTokens) -> Self {
        Self::Call(method, value.into_token_stream())
    }
}

#[derive(Default)]
struct Mistakes(Vec<Error>);

pub(crate) fn validate(arguments: Arguments, function: ItemFn) -> Result<Table> {
    let mut mistakes = Mistakes::default();
    let (shared, cases) = mistakes.row(arguments, &Row::default());
    let mut rows: Vec<Row> = Vec::new();
    for (name, arguments) in cases {
        if rows.iter().any(|row| row.name.as_ref() == Some(&name)) {
            mistakes.add(&name, format!("two cases are named `{name}`"));
        }
        let (row, inner) = mistakes.row(arguments, &shared);
        inner.iter().for_each(|(name, _)| mistakes.add(name, "a case cannot have cases"));
        rows.push(Row { name: Some(name), ..row });
    }
    if rows.is_empty() {
        rows.push(shared);
    }
    rows.iter().for_each(|row| mistakes.complete(row));
    mistakes.function(&function, &rows);
    mistakes.combined().map_or(Ok(Table { rows, function }), Err)
}

impl Mistakes {
    /// `arguments` on top of what all rows have, and the cases among them.
    fn row(&mut self, arguments: Arguments, shared: &Row) -> (Row, Vec<(Ident, Arguments)>) {
        let (mut row, mut cases, mut seen) = (shared.clone(), Vec::new(), HashSet::new());
        let mut fakes = Vec::new();
        for (name, argument) in arguments.0 {
            if !seen.insert(name.to_string()) && name != "fake" && name != "case" {
                self.add(&name, format!("`{name}` is given twice"));
            }
            match argument {
                Argument::Skill(text) => row.skill = Some(self.some_text(*text)),
                Argument::Prompt(text) => row.prompt = Some(self.some_text(*text)),
                Argument::Skills(names) => row.steps.extend(self.texts("skill", names)),
                Argument::Programs(names) => row.steps.extend(self.texts("program", names)),
                Argument::Replies(texts) => row.steps.extend(self.texts("reply", texts)),
                Argument::User(text) => row.steps.extend(self.texts("user", vec![*text])),
                Argument::Files(paths) => {
                    paths.iter().for_each(|path| self.inside_workspace(path));
                    row.steps.extend(paths.iter().map(|path| Step::call("file", path)));
                }
                Argument::Setup(function) => row.steps.push(Step::Setup(*function)),
                Argument::Timeout(number) => {
                    row.steps.extend(self.positive(&number).map(Step::Timeout))
                }
                Argument::Runs(number) => {
                    row.steps.extend(self.positive(&number).map(|n| Step::call("runs", n)))
                }
                Argument::UserTurns(number) => {
                    row.steps.extend(self.positive(&number).map(|n| Step::call("user_turns", n)))
                }
                Argument::Fake(fake) => {
                    self.fake(&fake);
                    fakes.push(Step::Fake(fake));
                }
                Argument::Skip(reason) => row.skip = Some(reason),
                Argument::ExpectFailure(reason) => {
                    row.steps.extend(self.texts("expect_failure", vec![*reason]))
                }
                Argument::Tags(tags) => row.steps.extend(self.texts("tag", tags)),
                Argument::With(values) => row.values = values,
                Argument::Case(name, arguments) => cases.push((name, arguments)),
            }
        }
        // The first answer that matches is given, and a row's own are the more particular.
        row.steps.splice(..0, fakes);
        (row, cases)
    }

    fn complete(&mut self, row: &Row) {
        let place = row.name.as_ref().map_or_else(Span::call_site, Ident::span);
        for (required, _) in [("skill", &row.skill), ("prompt", &row.prompt)]
            .iter()
            .filter(|(_, value)| value.is_none())
        {
            self.0.push(Error::new(place, format!("missing `{required} = \"...\"`")));
        }
        let calls = |method: &str| {
            row.steps.iter().any(|step| matches!(step, Step::Call(name, _) if *name == method))
        };
        if calls("user_turns") && !calls("user") {
            self.0.push(Error::new(place, "`user_turns` limits a `user`, and there is none"));
        }
    }

    fn texts(&mut self, method: &'static str, texts: Vec<Expr>) -> Vec<Step> {
        texts.into_iter().map(|text| Step::call(method, self.some_text(text))).collect()
    }

    fn add(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.0.push(Error::new_spanned(tokens, message));
    }

    fn not_blank(&mut self, text: &LitStr) {
        if text.value().trim().is_empty() {
            self.add(text, "this cannot be empty");
        }
    }

    fn some_text(&mut self, text: Expr) -> Expr {
        if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &text {
            self.not_blank(text);
        }
        text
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

    fn function(&mut self, function: &ItemFn, rows: &[Row]) {
        const PARAMETER: &str = "a case takes one parameter, `attempt: &skilltest::Attempt`";
        let signature = &function.sig;
        match signature.inputs.first() {
            None => self.add(&signature.ident, PARAMETER),
            Some(FnArg::Typed(typed)) if matches!(&*typed.ty, Type::Reference(to) if to.mutability.is_none()) =>
                {}
            Some(other) => self.add(other, PARAMETER),
        }
        let further = signature.inputs.len().saturating_sub(1);
        for row in rows.iter().filter(|row| row.values.len() != further) {
            match (&row.name, signature.inputs.iter().nth(1)) {
                (None, Some(extra)) if row.values.is_empty() => self.add(extra, PARAMETER),
                (name, _) => self.add(name.as_ref().unwrap_or(&signature.ident), format!("`with(…)` needs a value for each parameter after the attempt, of which there are {further}")),
            }
        }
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
