//! A code object's table of lines, in each of its three forms.

/// How many lines the instruction at this byte lies below the code's first line. One without a line of its own, as in a
/// clean-up, has that of the instruction before it.
pub fn below_first(minor: u8, table: &[u8], offset: u64) -> i64 {
    let (mut line, mut end) = (0, 0);
    if minor >= 11 {
        for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
            line += match entry[0] >> 3 & 15 {
                form @ 10..=12 => i64::from(form - 10),
                13 | 14 => signed(&entry[1..]),
                _ => 0,
            };
            end += 2 * (u64::from(entry[0] & 7) + 1);
            if end > offset {
                break;
            }
        }
        return line;
    }
    for &[length, step] in table.as_chunks().0 {
        // Before 3.10 a step takes effect after its length, and since then before it.
        let start = end;
        end += u64::from(length);
        if offset < if minor == 10 { start } else { end } {
            break;
        }
        line += if minor == 10 && step == 0x80 { 0 } else { i64::from(step as i8) };
    }
    line
}

/// Six bits a byte, the lowest first, and the very lowest is the sign.
fn signed(bytes: &[u8]) -> i64 {
    let length = bytes.iter().take(6).position(|byte| byte & 64 == 0).map_or(0, |last| last + 1);
    let value = bytes[..length].iter().rev().fold(0, |value, byte| value << 6 | i64::from(byte & 63));
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_steps_forwards_and_back() {
        let lines = |minor, table: &[u8]| [0, 2, 4, 6].map(|offset| below_first(minor, table, offset));
        assert_eq!(lines(9, &[0, 1, 2, 100, 0, 100, 4, 0xff]), [1, 201, 201, 200]);
        assert_eq!(lines(10, &[2, 1, 0, 100, 2, 100, 2, 0x80, 2, 0xff]), [1, 201, 201, 200]);
        assert_eq!(lines(12, &[0xd8, 0, 0, 0xe8, 0x50, 6, 0xf8, 0xf0, 3, 0, 1, 1]), [1, 201, 201, 200]);
    }
}
