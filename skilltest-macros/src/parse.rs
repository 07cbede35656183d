//! Step one: the attribute's arguments as they were written.

use syn::parse::{Parse, ParseBuffer, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitInt, LitStr, Result, Token, parenthesized, token};

pub(crate) struct Arguments(pub Vec<(Ident, Argument)>);

pub(crate) enum Argument {
    Skill(LitStr),
    Prompt(Box<Expr>),
    Files(Vec<LitStr>),
    Timeout(LitInt),
    Runs(LitInt),
    Replies(Vec<Expr>),
    User(Box<Expr>),
    UserTurns(LitInt),
    Fake(Fake),
}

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
        "user" => Argument::User(value(input)?),
        "user_turns" => Argument::UserTurns(value(input)?),
        "files" => Argument::Files(list(&name, input, r#"files("a.txt", "b.txt")"#)?),
        "replies" => Argument::Replies(list(&name, input, r#"replies("Yes", "Thanks")"#)?),
        "fake" => Argument::Fake(enclosed(&name, input, r#"fake("gh", stdout = "[]")"#)?.parse()?),
        other => {
            let message = format!(
                "unknown argument `{other}`; expected `skill`, `prompt`, `files`, `replies`, `user`, `user_turns`, `fake`, `timeout` or `runs`"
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

impl Parse for Fake {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let program = input.parse()?;
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        let fields =
            input.parse_terminated(|input| Ok((input.parse()?, value(input)?)), Token![,])?;
        Ok(Self { program, fields: fields.into_iter().collect() })
    }
}
