//! A number in a cell as its format shows it.

use jiff::SignedDuration;
use jiff::civil::date;

/// Excel allows no longer format code, and a longer one would be slow, since it is parsed for each cell.
const MAX_CODE_BYTES: usize = 1024;

/// Stands for a format that depends on the reader's language, as those for accounts do.
const LOCAL_FORMAT: &str = "built-in";

/// The formats that a workbook names only by id. All dates are written alike, so one code serves.
pub(super) fn built_in_format(id: usize) -> &'static str {
    match id {
        1 => "0",
        2 => "0.00",
        3 => "#,##0",
        4 => "#,##0.00",
        5 | 6 => "$#,##0;($#,##0)",
        7 | 8 => "$#,##0.00;($#,##0.00)",
        9 => "0%",
        10 => "0.00%",
        14..=17 | 22 | 27..=31 | 34..=36 | 50..=58 => "yyyy-mm-dd",
        18..=21 | 32 | 33 | 45 | 47 => "h:mm:ss",
        37 | 38 => "#,##0;(#,##0)",
        39 | 40 => "#,##0.00;(#,##0.00)",
        46 => "[h]:mm:ss",
        0 | 49 => "",
        11 | 48 => "0.00E+00",
        12 | 13 => "# ?/?",
        _ => LOCAL_FORMAT,
    }
}

/// Whether `format_number` says what a cell with this format shows.
pub(super) fn is_known_format(code: &str) -> bool {
    // A last section with `@` is for text.
    let for_numbers = match code.rsplit_once(';') {
        Some((others, last)) if last.contains('@') => others,
        _ if code == "@" => "",
        _ => code,
    };
    let is_known = |section: &FormatSection| section.is_date || !section.is_unknown;
    code != LOCAL_FORMAT && code.len() <= MAX_CODE_BYTES && parse(for_numbers).iter().all(is_known)
}

/// A date in ISO form, or else the number, followed by how it is shown if that differs.
pub(super) fn format_number(stored: &str, code: &str, counts_from_1904: bool) -> String {
    let Some(number) = stored.trim().parse().ok().filter(|n: &f64| n.is_finite()) else {
        return stored.to_owned();
    };
    // Excel shows 15 digits, which hides the error of binary fractions.
    let number: f64 = format!("{number:.14e}").parse().unwrap_or(number);
    let plain = number.to_string();
    if code.is_empty() || code == LOCAL_FORMAT || code.len() > MAX_CODE_BYTES {
        return plain;
    }
    let sections = parse(code);
    let own =
        if number < 0.0 { sections.get(1) } else { sections.get(2).filter(|_| number == 0.0) };
    let section = own.unwrap_or(&sections[0]);
    if section.is_date {
        return as_date(number, section.is_duration, counts_from_1904).unwrap_or(plain);
    }
    let sign = if number < 0.0 && own.is_none() { "-" } else { "" };
    let shown =
        format!("{sign}{}{}{}", section.before, section.digits(number.abs()), section.after);
    match shown.trim() {
        shown if shown == plain || shown.is_empty() || section.is_unknown => plain,
        shown => format!("{plain} [{shown}]"),
    }
}

/// The part of a format for positive numbers, for negative ones or for zero.
#[derive(Default)]
struct FormatSection {
    before: String,
    /// The placeholders, such as `#,##0.00`.
    pattern: String,
    after: String,
    is_percent: bool,
    is_date: bool,
    is_duration: bool,
    /// Whether the section has what we cannot render: a condition, a fraction, an exponent or text between digits.
    is_unknown: bool,
}

impl FormatSection {
    fn literal(&mut self, text: impl IntoIterator<Item = char>) {
        if self.pattern.is_empty() { &mut self.before } else { &mut self.after }.extend(text);
    }

    fn digits(&self, number: f64) -> String {
        let pattern = self.pattern.trim_end_matches(',');
        match pattern {
            "" => return String::new(),
            "G" => return number.to_string(),
            _ => {}
        }
        // Each trailing comma divides by a thousand.
        let scale =
            2 * i32::from(self.is_percent) - 3 * (self.pattern.len() - pattern.len()) as i32;
        let (whole, fraction) = pattern.split_once('.').unwrap_or((pattern, ""));
        let places = fraction.len();
        // Shifting the decimal text is exact, so a half is rounded up as it is in Excel.
        let shifted: f64 = format!("{number}e{}", scale + places as i32).parse().unwrap_or(number);
        let width = places + whole.matches('0').count();
        let rounded = if shifted < 0.5 { String::new() } else { shifted.round().to_string() };
        let digits = format!("{rounded:0>width$}");
        let (integer, decimals) = digits.split_at(digits.len() - places);
        let mut shown = String::new();
        for (index, digit) in integer.char_indices() {
            if index > 0 && (integer.len() - index) % 3 == 0 && whole.contains(',') {
                shown.push(',');
            }
            shown.push(digit);
        }
        match decimals.trim_end_matches('0').len().max(fraction.matches('0').count()) {
            0 => shown,
            kept => format!("{shown}.{}", &decimals[..kept]),
        }
    }
}

fn parse(code: &str) -> Vec<FormatSection> {
    let (mut sections, mut section) = (Vec::new(), FormatSection::default());
    let mut rest = code.chars();
    while let Some(next) = rest.next() {
        match next {
            ';' => sections.push(std::mem::take(&mut section)),
            '"' => section.literal(rest.by_ref().take_while(|c| *c != '"')),
            '\\' => section.literal(rest.next()),
            '_' | '*' => drop(rest.next()),
            '[' => {
                let inside: String = rest.by_ref().take_while(|c| *c != ']').collect();
                if let Some(currency) = inside.strip_prefix('$') {
                    section.literal(currency.chars().take_while(|c| *c != '-'));
                } else if inside.chars().all(|c| "hmsHMS".contains(c)) {
                    (section.is_date, section.is_duration) = (true, true);
                }
                section.is_unknown |= inside.starts_with(['<', '>', '=']);
            }
            '0' | '#' | '?' | '.' | ',' if section.after.is_empty() => section.pattern.push(next),
            '0' | '#' | '?' | 'E' | 'e' | '/' | '@' => section.is_unknown = true,
            'G' | 'g' if rest.as_str().to_ascii_lowercase().starts_with("eneral") => {
                section.pattern = "G".into();
                rest.nth(5);
            }
            'y' | 'm' | 'd' | 'h' | 's' | 'Y' | 'M' | 'D' | 'H' | 'S' => section.is_date = true,
            _ => {
                section.is_percent |= next == '%';
                section.literal([next]);
            }
        }
    }
    sections.push(section);
    sections
}

fn as_date(days: f64, is_duration: bool, counts_from_1904: bool) -> Option<String> {
    const LAST_DAY: f64 = 2_958_466.0;
    if !(0.0..LAST_DAY).contains(&days) {
        return None;
    }
    let seconds = (days * 86_400.0).round() as i64;
    if is_duration || days < 1.0 {
        return Some(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    // Excel counts a 29 February 1900, which never was.
    let start = match counts_from_1904 {
        true => date(1904, 1, 1),
        false => date(1899, 12, if days < 60.0 { 31 } else { 30 }),
    };
    let moment = start.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok()?;
    Some(match seconds % 86_400 {
        0 => moment.date().to_string(),
        _ => format!("{} {}", moment.date(), moment.time()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_they_are_shown() {
        for (stored, code, expected) in [
            ("0.30000000000000004", "General", "0.3"),
            ("1234.5", r##""$"#,##0.00"##, "1234.5 [$1,234.50]"),
            ("-1234.5", "#,##0_);[Red](#,##0)", "-1234.5 [(1,235)]"),
            ("0.1255", "0.0%", "0.1255 [12.6%]"),
            ("2500000", r#"0.0,,"M""#, "2500000 [2.5M]"),
            ("0", r#"0;(0);"-"??"#, "0 [-]"),
            ("7", r#"0 "days""#, "7 [7 days]"),
            ("7", "[$€-407] 000", "7 [€ 007]"),
            ("1500", "0.00E+00", "1500"),
            ("45366", "d mmm yy", "2024-03-15"),
            ("45366.5", "m/d/yy h:mm", "2024-03-15 12:00:00"),
            ("1.5", "[h]:mm", "36:00:00"),
            ("1e300", "yyyy", &1e300.to_string()),
        ] {
            assert_eq!(format_number(stored, code, false), expected, "{code}");
        }
        assert_eq!(format_number("1", "yyyy", true), "1904-01-02");
    }

    #[test]
    fn a_format_that_cannot_be_applied_is_told_apart() {
        for code in
            ["", "@", "General", "0.0%", "m/d/yy", r#"_($* #,##0_);_($* (#,##0);_($* "-"_);_(@_)"#]
        {
            assert!(is_known_format(code), "{code}");
        }
        for code in ["000-00-0000", "0.00E+00", "# ?/?", "[>9]0;0.0", built_in_format(44)] {
            assert!(!is_known_format(code), "{code}");
        }
    }

    #[test]
    fn no_format_panics() {
        let pieces: Vec<char> = "0#?.,;%\"\\[]$_Géh ".chars().collect();
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let code: String = (0..rng.usize(..9)).map(|_| rng.choice(&pieces).unwrap()).collect();
            format_number(rng.choice(["0", "-0.004", "1e308", "12.5"]).unwrap(), &code, false);
        }
    }
}
