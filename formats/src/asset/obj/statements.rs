//! The line syntax that OBJ and MTL share.

use std::borrow::Cow;

pub struct Statement<'a> {
    /// The 1-based line on which the statement starts.
    pub line: usize,
    pub keyword: &'a str,
    /// Everything after the keyword, including any comment.
    rest: Cow<'a, str>,
}

fn before_comment(text: &str) -> &str {
    text.find('#').map_or(text, |offset| &text[..offset]).trim_ascii_end()
}

impl Statement<'_> {
    pub fn arguments(&self) -> &str {
        before_comment(&self.rest)
    }

    pub fn words(&self) -> std::str::SplitAsciiWhitespace<'_> {
        self.arguments().split_ascii_whitespace()
    }

    /// The arguments as a name or a path. A `#` does not start a comment in `No#1`, or in 3ds Max's `Material #25`.
    pub fn name(&self) -> &str {
        let starts_comment = |&(offset, _): &(usize, _)| {
            let before = &self.rest[..offset];
            let after = &self.rest[offset + 1..];
            before.ends_with([' ', '\t']) && !after.starts_with(|next: char| next.is_ascii_digit())
        };
        self.rest
            .match_indices('#')
            .find(starts_comment)
            .map_or(&*self.rest, |(offset, _)| &self.rest[..offset])
            .trim_ascii()
    }

    /// The name without quotes, and with its whitespace collapsed.
    pub fn material_name(&self) -> String {
        self.name().trim_matches('"').split_ascii_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Splits text into statements. Skips blank lines and comments, and joins lines that end in a backslash.
pub fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut lines = (1..).zip(text.split('\n').map(str::trim_ascii));
    std::iter::from_fn(move || {
        let (line, content) = lines.find(|(_, content)| !content.is_empty() && !content.starts_with('#'))?;
        let end = content.bytes().position(|byte| byte.is_ascii_whitespace() || byte == b'#');
        let (keyword, rest) = content.split_at(end.unwrap_or(content.len()));
        let continues = |part: &str| part.ends_with('\\') && !part.contains('#');
        let (mut rest, mut is_continued) = (Cow::Borrowed(rest), continues(rest));
        while is_continued {
            let next = lines.next().map_or("", |(_, content)| content);
            let joined = rest.to_mut();
            joined.pop();
            joined.extend([" ", next]);
            is_continued = continues(next);
        }
        Some(Statement { line, keyword, rest })
    })
}
