//! Step one: the attribute's arguments as they were written.

use syn::parse::{Parse, ParseBuffer, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitInt, LitStr, Result, Token, parenthesized, token};

pub(crate) struct Arguments(pub Vec<(Ident, Argument)>);

pub(crate) enum Argument {
    Skill(Box<Expr>),
    Skills(Vec<Expr>),
    Programs(Vec<Expr>),
    Setup(Box<Expr>),
    Prompt(Box<Expr>),
    Files(Vec<LitStr>),
    Timeout(LitInt),
    Runs(LitInt),
    Replies(Vec<Expr>),
    User(Box<Expr>),
    UserTurns(LitInt),
    Fake(Fake),
    Skip(LitStr),
    ExpectFailure(Box<Expr>),
    Tags(Vec<Expr>),
    /// A row of the table, and its own arguments.
    Case(Ident, Arguments),
    With(Vec<Expr>),
}

#[derive(Clone)]
pub(crate) struct Fake {
    pub program: LitStr,
    pub fields: Vec<(Ident, Expr)>,
}

impl Parse for Arguments {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        Ok(Self(input.parse_terminated(argument, Token![,])?.into_iter().collect()))
    }
}

fn argument(input: ParseStream<'_>) -> Result<(Ident, Argument)> {
    let name: Ident = input.parse()?;
    let argument = match name.to_string().as_str() {
        "skill" => Argument::Skill(value(input)?),
        "prompt" => Argument::Prompt(value(input)?),
        "timeout" => Argument::Timeout(value(input)?),
        "runs" => Argument::Runs(value(input)?),
        "setup" => Argument::Setup(value(input)?),
        "user" => Argument::User(value(input)?),
        "user_turns" => Argument::UserTurns(value(input)?),
        "skip" => Argument::Skip(value(input)?),
        "expect_failure" => Argument::ExpectFailure(value(input)?),
        "tags" => Argument::Tags(list(&name, input, r#"tags("slow")"#)?),
        "files" => Argument::Files(list(&name, input, r#"files("a.txt", "b.txt")"#)?),
        "skills" => Argument::Skills(list(&name, input, r#"skills("one", "other")"#)?),
        "programs" => Argument::Programs(list(&name, input, r#"programs("my-tool")"#)?),
        "with" => Argument::With(list(&name, input, r#"with(3, "text")"#)?),
        "case" => {
            let inside = enclosed(&name, input, r#"case(name, prompt = "…")"#)?;
            Argument::Case(first(&inside)?, inside.parse()?)
        }
        "replies" => Argument::Replies(list(&name, input, r#"replies("Yes", "Thanks")"#)?),
        "fake" => Argument::Fake(enclosed(&name, input, r#"fake("gh", stdout = "[]")"#)?.parse()?),
        other => {
            let message = format!(
                "unknown argument `{other}`; expected `skill`, `prompt`, `files`, `skills`, `programs`, `setup`, \
                 `replies`, `user`, `user_turns`, `fake`, `timeout`, `runs`, `skip`, `expect_failure`, `tags` or `case`"
            );
            return Err(Error::new(name.span(), message));
        }
    };
    Ok((name, argument))
}

fn value<T: Parse>(input: ParseStream<'_>) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}

fn enclosed<'a>(name: &Ident, input: ParseStream<'a>, example: &str) -> Result<ParseBuffer<'a>> {
    if !input.peek(token::Paren) {
        return Err(Error::new(name.span(), format!("write `{example}`")));
    }
    let inside;
    parenthesized!(inside in input);
    Ok(inside)
}

fn list<T: Parse>(name: &Ident, input: ParseStream<'_>, example: &str) -> Result<Vec<T>> {
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&enclosed(name, input, example)?)?
        .into_iter()
        .collect())
}

/// The first item of a list, and the comma after it.
fn first<T: Parse>(input: ParseStream<'_>) -> Result<T> {
    let item = input.parse()?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(item)
}

impl Parse for Fake {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let program = first(input)?;
        let fields =
            input.parse_terminated(|input| Ok((input.parse()?, value(input)?)), Token![,])?;
        Ok(Self { program, fields: fields.into_iter().collect() })
    }
}
