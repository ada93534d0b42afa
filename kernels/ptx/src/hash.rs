//! A hash of the kernels' sources that ignores comments and layout.

use proc_macro2::{Delimiter, Group, LexError, Spacing, TokenStream, TokenTree};
use std::error::Error;
use std::path::Path;
use std::{fs, io};

/// The sources that the PTX is built from, apart from the host's part of `bvh`. Dependencies and profiles are not
/// hashed: `cargo install` may pick other versions, and must still find the committed PTX up to date.
pub const SOURCES: [&str; 4] = ["bvh/src", "intrinsics/src", "kernels/ptx/src/compile.rs", "kernels/src"];
const HOST_ONLY: &str = "bvh/src/host";

/// Hashes the path and the tokens of each source with FNV-1a, which unlike the standard library's hasher is stable.
pub fn hash_sources() -> Result<String, Box<dyn Error>> {
    let mut files = Vec::new();
    for source in SOURCES {
        list_files(source.into(), &mut files)?;
    }
    files.sort();
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for file in files {
        let code = canonical_code(&fs::read_to_string(&file)?).map_err(|error| format!("{file}: {error}"))?;
        for byte in file.bytes().chain(code.bytes()) {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    Ok(format!("{hash:016x}"))
}

/// Collects the `.rs` files under `path`. Paths are hashed too, so they use forward slashes on every system.
fn list_files(path: String, files: &mut Vec<String>) -> io::Result<()> {
    if path.ends_with(".rs") {
        files.push(path);
    } else if path != HOST_ONLY && Path::new(&path).is_dir() {
        for entry in fs::read_dir(&path)? {
            list_files(format!("{path}/{}", entry?.file_name().to_string_lossy()), files)?;
        }
    }
    Ok(())
}

/// The source's tokens, separated by single spaces, without comments of any kind.
fn canonical_code(source: &str) -> Result<String, LexError> {
    let mut code = String::new();
    // String literals that span lines would keep a carriage return.
    write_tokens(source.replace('\r', "").parse()?, &mut code);
    Ok(code)
}

fn write_tokens(stream: TokenStream, code: &mut String) {
    let tokens = Vec::from_iter(stream);
    let mut rest = &tokens[..];
    while let [token, after @ ..] = rest {
        if let Some(after) = skip_doc_attribute(rest) {
            rest = after;
            continue;
        }
        if let TokenTree::Group(group) = token {
            code.push_str(&format!("<{:?}> ", group.delimiter()));
            write_tokens(group.stream(), code);
            code.push_str("</>");
        } else {
            code.push_str(&token.to_string());
        }
        // Operators such as `&&` stay in one piece.
        if !matches!(token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint) {
            code.push(' ');
        }
        rest = after;
    }
}

/// The lexer turns a doc comment into `#[doc = ".."]` or `#![doc = ".."]`. Returns what follows a leading one.
fn skip_doc_attribute(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let is_doc = |group: &Group| {
        group.delimiter() == Delimiter::Bracket
            && matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(name)) if name == "doc")
    };
    let after_hash = skip_punctuation(tokens, '#')?;
    match skip_punctuation(after_hash, '!').unwrap_or(after_hash) {
        [TokenTree::Group(group), rest @ ..] if is_doc(group) => Some(rest),
        _ => None,
    }
}

fn skip_punctuation(tokens: &[TokenTree], character: char) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(punct), rest @ ..] if punct.as_char() == character => Some(rest),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = r#"#[inline] fn f(a: u32) { g(a && b, "// 1"); }"#;

    #[test]
    fn comments_and_layout_are_ignored() {
        let commented = "//! Module.\r\n\n/// Function.\n#[inline]\nfn f(/** A. */ a: u32) {\n    // Why.\n    \
            g(a && /* B. */ b, \"// 1\");\n}\n";
        assert_eq!(canonical_code(commented).unwrap(), canonical_code(CODE).unwrap());
    }

    #[test]
    fn any_change_to_the_code_counts() {
        for (old, new) in [("// 1", "// 2"), ("&&", "& &"), ("inline", "cold"), ("u32", "i32"), ("{ g", "{ -g")] {
            assert_ne!(canonical_code(&CODE.replace(old, new)).unwrap(), canonical_code(CODE).unwrap(), "{new}");
        }
    }
}
