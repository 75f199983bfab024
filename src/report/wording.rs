//! Figures as people read them.

/// About four significant digits.
pub fn number(value: f64) -> String {
    significant(value, 4)
}

pub fn significant(value: f64, digits: usize) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-5..1e9).contains(&size) => format!("{value:.*e}", digits.min(3) - 1),
        size => {
            let decimals = (digits as f64 - 1.0 - size.log10().floor()).max(0.0) as usize;
            format!("{value:.decimals$}")
        }
    }
}

/// As [`number`], without trailing zeros.
pub fn short(value: f64) -> String {
    let text = number(value);
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

pub fn p_value(p: f64) -> String {
    match p {
        ..1e-300 => "<1e-300".into(),
        ..1e-3 => format!("{p:.1e}"),
        _ => format!("{p:.3}"),
    }
}

/// Never rounds to all or to nothing.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        percent if 0.0 < percent && percent < 0.5 => "<1%".into(),
        percent if (99.5..100.0 - 1e-9).contains(&percent) => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

pub fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub fn seconds(seconds: f64) -> String {
    let (value, unit) = match seconds {
        0.0 => return "0 s".into(),
        ..1e-3 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..120.0 => (seconds, "s"),
        ..7200.0 => (seconds / 60.0, "min"),
        _ => (seconds / 3600.0, "h"),
    };
    format!("{}\u{a0}{unit}", significant(value, 3))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
