//! AArch64 instructions. The decoder gives operands but not how they are used, so that is derived here.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode as O, Operand, SIMDSizeCode, ShiftStyle, SizeCode};

use crate::model::code::*;

type Decoded = yaxpeax_arm::armv8::a64::Instruction;

const ZERO_REGISTER: u16 = 31;

fn decode_word(word: &[u8]) -> Option<Decoded> {
    InstDecoder::default().decode(&mut U8Reader::new(word)).ok()
}

pub fn decode(code: &[u8], start: u64) -> Vec<Instruction> {
    let convert = |(word, address): (&[u8], u64)| {
        let (reads, writes) = Default::default();
        let (flow, operation, domain) = (Flow::Next, Operation::Other, Domain::Integer);
        let mut instruction = Instruction { address, size: 4, flow, operation, domain, reads, writes, memory: None };
        if let Some(decoded) = decode_word(word) {
            describe(&decoded, word, &mut instruction);
        }
        instruction
    };
    code.chunks_exact(4).zip((start..).step_by(4)).map(convert).collect()
}

pub fn text(code: &[u8], address: u64) -> String {
    let Some(decoded) = decode_word(code) else { return "(unknown)".into() };
    let text = decoded.to_string();
    match (flow(&decoded, address), text.split_once('$')) {
        (Flow::Jump(target) | Flow::Branch(target) | Flow::Call(Some(target)), Some((start, _))) => {
            format!("{start}{target:#x}")
        }
        _ => text,
    }
}

fn flow(decoded: &Decoded, address: u64) -> Flow {
    let target = decoded.operands.iter().find_map(|operand| match operand {
        Operand::PCOffset(offset) => Some(address.wrapping_add_signed(*offset)),
        _ => None,
    });
    match (decoded.opcode, target) {
        (O::B, Some(target)) => Flow::Jump(target),
        (O::Bcc(_) | O::CBZ | O::CBNZ | O::TBZ | O::TBNZ, Some(target)) => Flow::Branch(target),
        (O::BL | O::BLR, _) => Flow::Call(target),
        (O::BR, _) => Flow::IndirectJump,
        (O::RET | O::RETAA | O::RETAB | O::BRK | O::UDF, _) => Flow::Stop,
        _ => Flow::Next,
    }
}

fn simd_bytes(size: SIMDSizeCode) -> u8 {
    match size {
        SIMDSizeCode::B => 1,
        SIMDSizeCode::H => 2,
        SIMDSizeCode::S => 4,
        SIMDSizeCode::D => 8,
        SIMDSizeCode::Q => 16,
    }
}

/// An operand's register and its size in bytes.
fn register(operand: &Operand) -> Option<(Register, u8)> {
    let general = |size: SizeCode| if size == SizeCode::X { 8 } else { 4 };
    match *operand {
        Operand::Register(_, ZERO_REGISTER) | Operand::RegShift(_, _, _, ZERO_REGISTER) => None,
        Operand::Register(size, n) | Operand::RegisterOrSP(size, n) | Operand::RegShift(_, _, size, n) => {
            Some((n as u8, general(size)))
        }
        Operand::SIMDRegister(size, n)
        | Operand::SIMDRegisterElements(size, n, _)
        | Operand::SIMDRegisterElementsLane(size, n, ..)
        | Operand::SIMDRegisterGroup(size, n, ..) => Some((FIRST_VECTOR_REGISTER + n as u8, simd_bytes(size))),
        _ => None,
    }
}

fn address_of(operand: &Operand) -> Option<Access> {
    let from = |base: u16| Access { base: Some(base as u8), scale: 1, ..Access::default() };
    Some(match *operand {
        Operand::RegPreIndex(base, offset, writes_back) => {
            Access { displacement: offset.into(), writeback: writes_back.then_some(offset.into()), ..from(base) }
        }
        Operand::RegPostIndex(base, step) => {
            Access { writeback: Some(step.into()).filter(|&step| step != 0), ..from(base) }
        }
        Operand::RegPostIndexReg(base, _) => from(base),
        Operand::RegRegOffset(base, index, _, _, shift) => {
            Access { index: Some(index as u8), scale: 1 << (shift & 7), ..from(base) }
        }
        _ => return None,
    })
}

fn describe(decoded: &Decoded, word: &[u8], instruction: &mut Instruction) {
    instruction.flow = flow(decoded, instruction.address);
    instruction.operation = operation(decoded);
    let operands = &decoded.operands;
    let address = operands.iter().enumerate().find_map(|(index, operand)| Some((index, address_of(operand)?)));
    // How many of the leading operands are results.
    let mut results = usize::from(instruction.flow == Flow::Next);
    if let Some((data_operands, mut access)) = address {
        // Bit 22 is the load bit of every class but the sign-extending loads and the atomics.
        let sign_extends = matches!(decoded.opcode, O::LDRSB | O::LDRSH | O::LDRSW | O::LDURSB | O::LDURSH | O::LDURSW);
        let is_atomic = instruction.operation == Operation::Atomic;
        let is_prefetch = instruction.operation == Operation::Prefetch;
        access.loads = !is_prefetch && (word[2] & 0x40 != 0 || sign_extends || is_atomic);
        access.stores = !is_prefetch && (!access.loads || is_atomic);
        access.size = match decoded.opcode {
            O::LDRB | O::STRB | O::LDRSB | O::LDURB | O::STURB | O::LDURSB => 1,
            O::LDRH | O::STRH | O::LDRSH | O::LDURH | O::STURH | O::LDURSH => 2,
            O::LDRSW | O::LDURSW => 4,
            _ => operands[..data_operands].iter().map(|operand| register(operand).map_or(8, |(_, size)| size)).sum(),
        };
        results = if access.stores { 0 } else { data_operands };
        if let (Some(base), Some(_)) = (access.base, access.writeback) {
            instruction.writes.add(base);
        }
        if instruction.operation == Operation::Other {
            instruction.operation = Operation::Move;
        }
        instruction.memory = Some(access);
    } else if instruction.operation == Operation::Compare {
        results = 0;
    }
    for (index, operand) in operands.iter().enumerate() {
        let Some((number, size)) = register(operand) else { continue };
        if index < results {
            instruction.writes.add(number);
        }
        if index >= results || matches!(decoded.opcode, O::MOVK | O::FMLA | O::FMLS | O::MLA | O::BFM | O::INS) {
            instruction.reads.add(number);
        }
        if number >= FIRST_VECTOR_REGISTER && instruction.domain != Domain::Vector {
            let is_wide = size == 16 || matches!(operand, Operand::SIMDRegisterElements(..));
            let is_copy = matches!(decoded.opcode, O::ORR | O::MOVI);
            instruction.domain = if is_wide && !is_copy { Domain::Vector } else { Domain::ScalarFloat };
        }
    }
}

fn operation(decoded: &Decoded) -> Operation {
    let [first, second, third, fourth] = &decoded.operands;
    let constant = match *third {
        Operand::Immediate(value) => Some(i64::from(value)),
        Operand::ImmShift(value, shift) => Some(i64::from(value) << (shift & 63)),
        _ => None,
    };
    let is_zero = |operand: &Operand| matches!(operand, Operand::Register(_, ZERO_REGISTER));
    let accumulating =
        |operand| register(operand).map_or(Operation::Multiply, |(number, _)| Operation::MultiplyAdd(number));
    match (decoded.opcode, constant) {
        (O::SUBS | O::ADDS | O::ANDS, _) if is_zero(first) => Operation::Compare,
        (O::FCMP | O::FCMPE | O::CCMP | O::CCMN, _) => Operation::Compare,
        (O::ADD | O::ADDS, Some(step)) => Operation::Step(step),
        (O::SUB | O::SUBS, Some(step)) => Operation::Step(-step),
        (O::ADD, None) if matches!(third, Operand::RegShift(ShiftStyle::LSL, 1.., ..)) => accumulating(second),
        (O::ADD | O::ADDS | O::SUB | O::SUBS | O::FADD | O::FSUB, None) => Operation::Add,
        (O::MADD | O::MSUB | O::FMADD | O::FMSUB | O::SMADDL | O::UMADDL, _) => accumulating(fourth),
        (O::FMUL, _) => Operation::Multiply,
        (O::SDIV | O::UDIV | O::FDIV | O::FSQRT, _) => Operation::Divide,
        (O::ORR, _) if is_zero(second) => Operation::Move,
        (O::FMOV | O::MOVZ | O::MOVN, _) => Operation::Move,
        (O::PRFM | O::PRFUM, _) => Operation::Prefetch,
        (O::HINT, _) => Operation::Nop,
        (O::LDADD(_) | O::LDSET(_) | O::LDCLR(_) | O::SWP(_) | O::CAS(_), _) => Operation::Atomic,
        (O::LDXR | O::LDAXR | O::STXR | O::STLXR, _) => Operation::Atomic,
        _ => Operation::Other,
    }
}
