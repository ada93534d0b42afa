//! Finds where the values of a RON text start and end, without interpreting them.
//!
//! `ron` can give the same spans, but needs three passes for each level of nesting, which is most of a second for a
//! large scene. A test checks that the two agree.

use crate::scene_file::options;
use std::ops::Range;

/// One member of a struct, map, list or tuple. It excludes the comments and the white space around it.
pub struct Member {
    /// Its field name or key. Empty if it has none.
    pub name: String,
    /// Byte offset of the element's name, or of its value if it has no name.
    pub start: usize,
    pub value: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Open,
    Close,
    Comma,
    Colon,
    /// An identifier, a number or a string.
    Atom,
    End,
}

/// Its methods return `None` if the text is malformed.
#[derive(Clone, Copy)]
struct Scanner<'a> {
    text: &'a str,
    offset: usize,
}

fn is_space(character: char) -> bool {
    matches!(character, '\t'..='\r' | ' ' | '\u{85}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}')
}

fn ends_atom(character: char) -> bool {
    matches!(character, '(' | ')' | '[' | ']' | '{' | '}' | ',' | ':' | '/' | '"') || is_space(character)
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn skip_space_and_comments(&mut self) -> Option<()> {
        loop {
            let rest = self.rest().trim_start_matches(is_space);
            self.offset = self.text.len() - rest.len();
            match rest.as_bytes() {
                [b'/', b'/', ..] => self.offset += rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => self.skip_block_comment()?,
                _ => return Some(()),
            }
        }
    }

    /// Block comments nest.
    fn skip_block_comment(&mut self) -> Option<()> {
        let mut depth = 0;
        loop {
            match &self.text.as_bytes()[self.offset..] {
                [] => return None,
                [b'/', b'*', ..] => depth += 1,
                [b'*', b'/', ..] => depth -= 1,
                _ => {
                    self.offset += 1;
                    continue;
                }
            }
            self.offset += 2;
            if depth == 0 {
                return Some(());
            }
        }
    }

    fn skip_string(&mut self) -> Option<()> {
        self.offset += 1;
        loop {
            let byte = *self.text.as_bytes().get(self.offset)?;
            self.offset += if byte == b'\\' { 2 } else { 1 };
            if byte == b'"' {
                return Some(());
            }
        }
    }

    /// Skips an identifier, a number, or a raw string such as `r#"a"#`.
    fn skip_word(&mut self) -> Option<()> {
        let rest = self.rest();
        let (word, after) = rest.split_at(rest.find(ends_atom).unwrap_or(rest.len()));
        self.offset += word.len();
        if let Some(contents) = after.strip_prefix('"') {
            let terminator = format!("\"{}", word.strip_prefix('r')?);
            self.offset += 1 + contents.find(&terminator)? + terminator.len();
        }
        (!word.is_empty()).then_some(())
    }

    fn next_token(&mut self) -> Option<Token> {
        self.skip_space_and_comments()?;
        let token = match self.text.as_bytes().get(self.offset) {
            None => return Some(Token::End),
            Some(b'(' | b'[' | b'{') => Token::Open,
            Some(b')' | b']' | b'}') => Token::Close,
            Some(b',') => Token::Comma,
            Some(b':') => Token::Colon,
            Some(b'"') => return self.skip_string().map(|()| Token::Atom),
            Some(_) => return self.skip_word().map(|()| Token::Atom),
        };
        self.offset += 1;
        Some(token)
    }

    /// Consumes the next token if it is `expected`, and returns whether it was.
    fn accept(&mut self, expected: Token) -> bool {
        let mut ahead = *self;
        let is_match = ahead.next_token() == Some(expected);
        if is_match {
            *self = ahead;
        }
        is_match
    }

    /// Skips past the bracket that closes the one just read.
    fn skip_contents(&mut self) -> Option<()> {
        let mut depth = 1;
        while depth > 0 {
            match self.next_token()? {
                Token::Open => depth += 1,
                Token::Close => depth -= 1,
                Token::End => return None,
                Token::Comma | Token::Colon | Token::Atom => {}
            }
        }
        Some(())
    }

    /// Reads an atom, a value in brackets, or a name followed by a value in brackets.
    fn value(&mut self) -> Option<Range<usize>> {
        self.skip_space_and_comments()?;
        let start = self.offset;
        self.accept(Token::Atom);
        if self.accept(Token::Open) {
            self.skip_contents()?;
        }
        (self.offset > start).then_some(start..self.offset)
    }

    fn member(&mut self) -> Option<Member> {
        let first = self.value()?;
        let start = first.start;
        if !self.accept(Token::Colon) {
            return Some(Member { name: String::new(), start, value: first });
        }
        let written = &self.text[first];
        let name = if written.contains('"') {
            options().from_str(written).ok()?
        } else {
            written.trim_start_matches("r#").into()
        };
        Some(Member { name, start, value: self.value()? })
    }
}

/// The one value of a whole file, after any attributes such as `#![enable(..)]`.
pub fn root(text: &str) -> Option<Range<usize>> {
    let mut scanner = Scanner { text, offset: 0 };
    loop {
        let value = scanner.value()?;
        if !text[value.clone()].starts_with('#') {
            return scanner.accept(Token::End).then_some(value);
        }
    }
}

/// Whether `text` is exactly one value, with nothing around it.
pub fn is_one_value(text: &str) -> bool {
    Scanner { text, offset: 0 }.value() == Some(0..text.len())
}

/// Whether a comma comes first in `text`, after any comments.
pub fn starts_with_comma(text: &str) -> bool {
    Scanner { text, offset: 0 }.accept(Token::Comma)
}

/// The members of a value. `None` if it has no brackets, or is malformed.
pub fn members(value: &str) -> Option<Vec<Member>> {
    let mut scanner = Scanner { text: value, offset: 0 };
    scanner.accept(Token::Atom);
    if !scanner.accept(Token::Open) {
        return None;
    }
    let mut members = Vec::new();
    while !scanner.accept(Token::Close) {
        members.push(scanner.member()?);
        if !scanner.accept(Token::Comma) {
            return scanner.accept(Token::Close).then_some(members);
        }
    }
    Some(members)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ron::value::RawValue;
    use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

    /// The name and the text of each member, according to `ron`.
    struct RonMembers<'a>(Vec<(String, &'a str)>);

    impl<'de> Visitor<'de> for RonMembers<'de> {
        type Value = Self;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("a value in brackets")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
            while let Some(value) = list.next_element::<&RawValue>()? {
                self.0.push((String::new(), value.trim().get_ron()));
            }
            Ok(self)
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
                self.0.push((name, value.trim().get_ron()));
            }
            Ok(self)
        }
    }

    impl<'de> Deserialize<'de> for RonMembers<'de> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_any(Self(Vec::new()))
        }
    }

    /// Compares all the values within `value`, and returns how many there are.
    fn compare_with_ron(value: &str) -> usize {
        let expected = options().from_str::<RonMembers>(value).map_or(Vec::new(), |members| members.0);
        let members = members(value).unwrap_or_default();
        let found = Vec::from_iter(members.into_iter().map(|member| (member.name, &value[member.value])));
        assert_eq!(found, expected, "in {value}");
        1 + found.iter().map(|(_, inner)| compare_with_ron(inner)).sum::<usize>()
    }

    #[test]
    fn the_spans_are_those_that_ron_finds() {
        let awkward = r###"#![enable(implicit_some)] // ) "
            Scene /* ( /* nested */ é */ (
                a: {"x, \")\\": [1e-3, -2,], r#"raw ")"#: r"\", "é" : Unit // ]
                },
                r#b: Empty( ), c: ((1, 2), "// no comment", r##"a"#b"##)
            ) // The end."###;
        let mut texts = vec![awkward.to_string()];
        for name in ["dusk", "carnival", "gallery/nested", "gallery/spots"] {
            texts.push(std::fs::read_to_string(format!("../scenes/{name}.ron")).unwrap());
        }
        for text in texts {
            assert!(compare_with_ron(&text[root(&text).unwrap()]) > 10);
        }
    }

    #[test]
    fn a_malformed_text_has_no_root() {
        for text in ["", "Scene(", "Scene())", "Scene(a: \"b)", "Scene(/*)", "A() B()", "(a: \"\\é", "(/)", "(r#\"a\")"]
        {
            assert_eq!(root(text), None, "{text}");
        }
    }
}
