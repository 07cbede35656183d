//! Step one: the attribute's arguments as they were written.

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitInt, LitStr, Result, Token, parenthesized, token};

pub(crate) struct Arguments(pub Vec<(Ident, Argument)>);

pub(crate) enum Argument {
    Skill(LitStr),
    Prompt(Box<Expr>),
    Files(Vec<LitStr>),
    Timeout(LitInt),
    Runs(LitInt),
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
        "files" if input.peek(token::Paren) => {
            let files;
            parenthesized!(files in input);
            Argument::Files(
                Punctuated::<LitStr, Token![,]>::parse_terminated(&files)?.into_iter().collect(),
            )
        }
        "files" => return Err(Error::new(name.span(), "write `files(\"a.txt\", \"b.txt\")`")),
        other => {
            let message = format!(
                "unknown argument `{other}`; expected `skill`, `prompt`, `files`, `timeout` or `runs`"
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
