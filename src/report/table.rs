//! Aligned columns of text.

/// Whether it could steer a terminal, reorder a line or break an XML file.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Makes the user's text safe for a terminal, for SVG and for one line.
pub fn printable(text: &str) -> String {
    text.replace(is_unprintable, " ")
}

pub fn printable_lines(text: &str) -> String {
    text.replace(|c| c != '\n' && is_unprintable(c), " ")
}

/// Columns of numbers are aligned right, empty columns are left out, and a few long cells do not widen the rest.
pub fn table<H: AsRef<str>>(header: &[H], rows: impl Iterator<Item = Vec<String>>, indent: &str) -> String {
    const WIDEST_PADDED: usize = 44;
    let rows: Vec<Vec<String>> = rows.collect();
    let cells = |column: usize| rows.iter().filter_map(move |row| row.get(column)).filter(|cell| !cell.is_empty());
    let is_number = |cell: &String| {
        cell.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit()) && cell.len() < 20
    };
    let columns: Vec<(usize, usize, bool)> = (0..header.len())
        .filter(|&column| cells(column).next().is_some())
        .map(|column| {
            let widths = cells(column).map(|cell| cell.chars().count().min(WIDEST_PADDED));
            (column, widths.max().unwrap_or(0).max(header[column].as_ref().len()), cells(column).all(is_number))
        })
        .collect();
    let header: Vec<String> = header.iter().map(|name| name.as_ref().to_owned()).collect();
    let mut out = String::new();
    for row in std::iter::once(&header).chain(&rows).filter(|_| !columns.is_empty()) {
        let mut line = indent.to_owned();
        for &(column, width, is_numeric) in &columns {
            let cell = printable(row.get(column).map_or("", String::as_str));
            line += &if is_numeric { format!("{cell:>width$}  ") } else { format!("{cell:<width$}  ") };
        }
        out += line.trim_end();
        out.push('\n');
    }
    out
}
