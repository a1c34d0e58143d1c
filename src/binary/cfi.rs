//! Call frame information: for any address, the rule that recovers the caller's registers.

use std::borrow::Cow;
use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EndianSlice, LittleEndian, RegisterRule, UnwindSection};

use super::shipped::Binary;
use crate::model::code::Register;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Debug)]
pub struct Rule {
    pub frame_address: FrameAddress,
    pub return_address: Recover,
    pub saved: Vec<(Register, Recover)>,
    /// The "return address" is an interrupted instruction, not one after a call.
    pub is_signal_frame: bool,
}

#[derive(Debug)]
pub enum FrameAddress {
    Offset(Register, i64),
    Expression(Box<[u8]>),
}

#[derive(Debug)]
pub enum Recover {
    /// For the return address: this is the outermost frame.
    Undefined,
    /// For the return address: it is on another stack.
    Elsewhere,
    InRegister(Register),
    StoredAt(i64),
    Is(i64),
    StoredAtExpression(Box<[u8]>),
    IsExpression(Box<[u8]>),
}

struct Entry {
    range: Range<u64>,
    offset: usize,
    in_debug_frame: bool,
}

#[derive(Default)]
pub struct FrameTable {
    eh_frame: Vec<u8>,
    debug_frame: Vec<u8>,
    bases: BaseAddresses,
    /// Sorted by start.
    entries: Vec<Entry>,
    vendor: Option<gimli::Vendor>,
    scratch: Box<gimli::UnwindContext<usize>>,
}

impl FrameTable {
    pub fn of(binary: &Binary) -> Self {
        let Some(arch) = binary.elf.arch else { return Self::default() };
        let (address, eh_frame) = binary.elf.section(".eh_frame").unwrap_or((0, Cow::Borrowed(&[])));
        let debug_frame = binary.files().find_map(|elf| elf.section(".debug_frame"));
        let mut table = Self {
            eh_frame: eh_frame.into_owned(),
            debug_frame: debug_frame.map(|(_, data)| data.into_owned()).unwrap_or_default(),
            bases: BaseAddresses::default().set_eh_frame(address),
            vendor: (arch == crate::model::code::Arch::Aarch64).then_some(gimli::Vendor::AArch64),
            ..Self::default()
        };
        let (eh_frame, debug_frame) = sections(&table.eh_frame, &table.debug_frame, table.vendor);
        let mut entries = list_entries(&eh_frame, &table.bases, false);
        entries.extend(list_entries(&debug_frame, &table.bases, true));
        entries.sort_by_key(|entry| entry.range.start);
        table.entries = entries;
        table
    }

    fn entry(entries: &[Entry], address: u64) -> Option<&Entry> {
        let before = &entries[..entries.partition_point(|entry| entry.range.start <= address)];
        before.last().filter(|entry| entry.range.contains(&address))
    }

    /// The function around `address`, even in stripped code.
    pub fn function_range(&self, address: u64) -> Option<Range<u64>> {
        Self::entry(&self.entries, address).map(|entry| entry.range.clone())
    }

    pub fn rule(&mut self, address: u64) -> Option<Rule> {
        let entry = Self::entry(&self.entries, address)?;
        let (eh_frame, debug_frame) = sections(&self.eh_frame, &self.debug_frame, self.vendor);
        if entry.in_debug_frame {
            read_rule(&debug_frame, &self.bases, &mut self.scratch, entry.offset, address)
        } else {
            read_rule(&eh_frame, &self.bases, &mut self.scratch, entry.offset, address)
        }
    }
}

fn sections<'a>(
    eh_frame: &'a [u8],
    debug_frame: &'a [u8],
    vendor: Option<gimli::Vendor>,
) -> (EhFrame<Slice<'a>>, DebugFrame<Slice<'a>>) {
    let mut sections = (EhFrame::new(eh_frame, LittleEndian), DebugFrame::new(debug_frame, LittleEndian));
    if let Some(vendor) = vendor {
        sections.0.set_vendor(vendor);
        sections.1.set_vendor(vendor);
    }
    sections
}

fn list_entries<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    in_debug_frame: bool,
) -> Vec<Entry> {
    let mut found = Vec::new();
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(fde) = partial.parse(S::cie_from_offset)
            && fde.initial_address() != 0
        {
            found.push(Entry { range: fde.initial_address()..fde.end_address(), offset: fde.offset(), in_debug_frame });
        }
    }
    found
}

fn read_rule<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    scratch: &mut gimli::UnwindContext<usize>,
    offset: usize,
    address: u64,
) -> Option<Rule> {
    let fde = section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?;
    let row = fde.unwind_info_for_address(section, bases, scratch, address).ok()?;
    let bytes = |expression: &gimli::UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
    let general = |register: gimli::Register| u8::try_from(register.0).ok().filter(|&number| number < 32);
    let recover = |register: gimli::Register, rule: &RegisterRule<usize>| {
        Some(match rule {
            RegisterRule::Undefined => Recover::Undefined,
            RegisterRule::SameValue => Recover::InRegister(general(register)?),
            RegisterRule::Register(other) => Recover::InRegister(general(*other)?),
            RegisterRule::Offset(offset) => Recover::StoredAt(*offset),
            RegisterRule::ValOffset(offset) => Recover::Is(*offset),
            RegisterRule::Expression(expression) => Recover::StoredAtExpression(bytes(expression)?),
            RegisterRule::ValExpression(expression) => Recover::IsExpression(bytes(expression)?),
            _ => return None,
        })
    };
    let link = fde.cie().return_address_register();
    Some(Rule {
        frame_address: match row.cfa() {
            gimli::CfaRule::RegisterAndOffset { register, offset } => {
                FrameAddress::Offset(general(*register)?, *offset)
            }
            gimli::CfaRule::Expression(expression) => FrameAddress::Expression(bytes(expression)?),
        },
        // No rule means that the link register still holds it.
        return_address: recover(link, &row.register(link).unwrap_or(RegisterRule::SameValue))?,
        saved: row
            .registers()
            .filter_map(|(register, rule)| general(*register).zip(recover(*register, rule)))
            .collect(),
        is_signal_frame: fde.is_signal_trampoline(),
    })
}
