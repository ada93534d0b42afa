//! Parses one kernel's PTX into basic blocks.

use crate::module::Type;
use crate::{Error, PARAMETER_BYTES, Unsupported};
use std::collections::HashMap;
use std::ops::Range;

const ENTRY: &str = ".visible .entry ";
/// Starts a comment that is an instruction for Vulkan alone.
const VULKAN_PREFIX: &str = "vulkan:";
/// The comment on the `mov` that gives the mask of features, and the opcode that it is parsed as.
pub const FEATURES: &str = "features";

#[derive(Default)]
pub struct Kernel<'a> {
    pub name: &'a str,
    /// Each one's name, and its bytes in the uniform buffer.
    pub parameters: Vec<(&'a str, Range<usize>)>,
    pub local: Option<Array<'a>>,
    pub shared: Option<Array<'a>>,
    /// The first is the entry. Each falls through to the next, unless it jumps or returns.
    pub blocks: Vec<Block<'a>>,
    /// The type of the registers with each prefix, such as `%rd`.
    register_types: HashMap<&'a str, Type>,
}

/// The one variable of a state space.
pub struct Array<'a> {
    pub name: &'a str,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Block<'a> {
    pub label: Option<&'a str>,
    /// Only the last may be a `bra` or a `ret`.
    pub instructions: Vec<Instruction<'a>>,
}

pub struct Instruction<'a> {
    pub line: Line<'a>,
    /// The predicate register of a conditional branch.
    pub guard: Option<&'a str>,
    /// Split at its dots.
    pub opcode: Vec<&'a str>,
    /// Vectors are flattened, and addresses are without their brackets.
    pub operands: Vec<&'a str>,
    /// How many of the operands it writes. They come first.
    pub outputs: usize,
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl Line<'_> {
    pub fn refuse(self, _: Unsupported) -> Error {
        Error::Unsupported { line: self.number, text: self.text.into() }
    }
}

pub fn kernel_names(ptx: &str) -> impl Iterator<Item = &str> {
    ptx.lines().filter_map(|line| line.strip_prefix(ENTRY)?.strip_suffix('('))
}

pub fn parse<'a>(ptx: &'a str, name: &'a str) -> Result<Kernel<'a>, Error> {
    let mut kernel = Kernel { name, blocks: vec![Block::default()], ..Kernel::default() };
    let mut lines = (1..).zip(ptx.lines());
    let first_line = format!("{ENTRY}{name}(");
    for (number, text) in lines.by_ref().take_while(|&(_, text)| text != first_line) {
        if text.starts_with(".shared") {
            kernel.add_line(Line { number, text })?;
        }
    }
    for (number, text) in lines {
        if text == "}" {
            return Ok(kernel);
        }
        kernel.add_line(Line { number, text: text.trim() })?;
    }
    Err(Error::NoKernel(name.into()))
}

/// Splits `name[bytes]`.
fn parse_array(text: &str) -> Result<Array<'_>, Unsupported> {
    let (name, bytes) = text.strip_suffix(']').and_then(|text| text.split_once('[')).ok_or(Unsupported)?;
    Ok(Array { name, bytes: bytes.parse().map_err(|_| Unsupported)? })
}

impl<'a> Kernel<'a> {
    /// `None` if the operand is not a register.
    pub fn register_type(&self, operand: &str) -> Option<Type> {
        self.register_types.get(operand.trim_end_matches(|c: char| c.is_ascii_digit())).copied()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    fn add_line(&mut self, line: Line<'a>) -> Result<(), Error> {
        let (code, comment) = line.text.split_once("//").unwrap_or((line.text, ""));
        let comment = comment.trim();
        for statement in comment.strip_prefix(VULKAN_PREFIX).unwrap_or(code).split(';') {
            // Braces around statements only limit the scope of a temporary register.
            let statement = statement.trim_start_matches(['{', '}', ')', ' ', '\t']).trim_end_matches([',', ' ']);
            let result = if statement.is_empty() {
                Ok(())
            } else if statement.starts_with('.') {
                self.add_directive(statement)
            } else if let Some(label) = statement.strip_suffix(':') {
                self.blocks.push(Block { label: Some(label), instructions: Vec::new() });
                Ok(())
            } else {
                self.add_instruction(line, statement, comment == FEATURES)
            };
            result.map_err(|error| line.refuse(error))?;
        }
        Ok(())
    }

    fn add_directive(&mut self, text: &'a str) -> Result<(), Unsupported> {
        match Vec::from_iter(text.split_whitespace())[..] {
            [".pragma", "\"nounroll\""] | [".maxnreg", _] => {}
            [".reg", register_type, names] => {
                let prefix = names.split_once('<').map_or(names, |(prefix, _)| prefix);
                self.register_types.insert(prefix, Type::parse(register_type.trim_start_matches('.'))?.of_register());
            }
            [".local", ".align", _, ".b8", array] if self.local.is_none() => self.local = Some(parse_array(array)?),
            [".shared", ".align", _, ".b8", array] if self.shared.is_none() => self.shared = Some(parse_array(array)?),
            [".param", ".align", _, ".b8", array] => self.add_parameter(parse_array(array)?)?,
            [".param", ".u32", name] => self.add_parameter(Array { name, bytes: 4 })?,
            [".param", ".u64", .., name] => self.add_parameter(Array { name, bytes: 8 })?,
            _ => return Err(Unsupported),
        }
        Ok(())
    }

    fn add_parameter(&mut self, Array { name, bytes }: Array<'a>) -> Result<(), Unsupported> {
        let start = self.parameters.last().map_or(0, |(_, last)| last.end.next_multiple_of(16));
        self.parameters.push((name, start..start + bytes));
        if start + bytes <= PARAMETER_BYTES { Ok(()) } else { Err(Unsupported) }
    }

    fn add_instruction(&mut self, line: Line<'a>, text: &'a str, is_features: bool) -> Result<(), Unsupported> {
        let split_word = |text: &'a str| text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (guard, text) = match text.strip_prefix('@').map(split_word) {
            Some((guard, rest)) => (Some(guard), rest.trim_start()),
            None => (None, text),
        };
        let (opcode, operands) = split_word(text);
        let operands = operands.trim();
        let opcode = if is_features { vec![FEATURES] } else { opcode.split('.').collect() };
        if guard.is_some() && opcode[0] != "bra" {
            return Err(Unsupported);
        }
        let outputs = match (opcode[0], operands.split_once('}')) {
            ("st" | "red" | "bra" | "ret", _) => 0,
            (_, Some((vector, _))) if operands.starts_with('{') => vector.split(',').count(),
            ("ray_query", _) => 0,
            _ => 1,
        };
        let operands = operands.split(',').map(|operand| operand.trim_matches(['{', '}', '[', ']', ' ']));
        let operands = Vec::from_iter(operands.filter(|operand| !operand.is_empty()));
        if operands.len() < outputs {
            return Err(Unsupported);
        }
        let ends_block = matches!(opcode[0], "bra" | "ret");
        let block = self.blocks.last_mut().expect("a kernel starts with a block");
        block.instructions.push(Instruction { line, guard, opcode, operands, outputs });
        if ends_block {
            self.blocks.push(Block::default());
        }
        Ok(())
    }
}

impl<'a> Instruction<'a> {
    pub fn written(&self) -> &[&'a str] {
        &self.operands[..self.outputs]
    }

    pub fn inputs(&self) -> &[&'a str] {
        &self.operands[self.outputs..]
    }

    /// The guard and the inputs, with each address reduced to its base.
    pub fn read(&self) -> impl Iterator<Item = &'a str> {
        let base = |&operand: &&'a str| operand.split_once('+').map_or(operand, |(base, _)| base);
        self.inputs().iter().map(base).chain(self.guard)
    }
}

/// An integer, or a float in PTX's hexadecimal form, as its bits.
pub fn parse_immediate(text: &str) -> Result<u64, Unsupported> {
    let parsed = match text.strip_prefix("0f").or(text.strip_prefix("0x")) {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.map(|value| value as u64).map_err(|_| Unsupported)
}
