//! Decides how each register gets from the block that writes it to those that read it.

use crate::ptx::{FEATURES, Instruction, Kernel, parse_immediate};
use std::collections::{HashMap, HashSet};

pub struct Registers<'a> {
    /// The registers that depend only on parameters and features, with the instruction that defines each. They are
    /// computed again in each block that reads them. Otherwise the hundreds of parameters that a kernel loads at its
    /// start would stay in the GPU's registers.
    pub rematerialised: HashMap<&'a str, &'a Instruction<'a>>,
    /// The others that a block reads before it writes them. They become variables, since structuring the control flow
    /// changes which blocks dominate which. The driver turns them back into SSA form.
    pub variables: HashSet<&'a str>,
}

impl<'a> Registers<'a> {
    pub fn analyse(kernel: &'a Kernel<'a>) -> Self {
        let rematerialised = find_launch_constants(kernel);
        let mut variables = HashSet::new();
        for block in &kernel.blocks {
            let mut written = HashSet::<&str>::new();
            for instruction in &block.instructions {
                let is_live_in = |name: &&str| !written.contains(name) && !rematerialised.contains_key(name);
                variables.extend(instruction.read().filter(is_live_in));
                written.extend(instruction.written());
            }
        }
        Self { rematerialised, variables }
    }
}

fn find_launch_constants<'a>(kernel: &'a Kernel<'a>) -> HashMap<&'a str, &'a Instruction<'a>> {
    let mut writes = HashMap::<&str, u32>::new();
    for &name in kernel.instructions().flat_map(Instruction::written) {
        *writes.entry(name).or_default() += 1;
    }
    let mut constants = HashMap::new();
    for instruction in kernel.instructions() {
        let is_constant = match instruction.opcode[..] {
            ["ld", "param", ..] | [FEATURES] => true,
            ["mov" | "and" | "or" | "not" | "shr" | "setp", ..] | ["cvt", _, _] => {
                instruction.read().all(|input| constants.contains_key(input) || parse_immediate(input).is_ok())
            }
            _ => false,
        };
        // A temporary that is never read, as in `mov.b64 {tmp, %r1}, %rd1`, does not count.
        let written = instruction.written().iter().filter(|name| name.starts_with('%'));
        if is_constant && written.clone().all(|name| writes[name] == 1) {
            constants.extend(written.map(|&name| (name, instruction)));
        }
    }
    constants
}
