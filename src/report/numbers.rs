//! Every format writes numbers through here, so that one figure never reads two ways.

use throttlelab_core::units::Time;
pub use throttlelab_core::units::grouped;

use crate::scenario::Unit;

pub const NO_VALUE: &str = "-";

pub fn or_dash<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or_else(|| NO_VALUE.to_owned(), show)
}

/// One decimal, or more where that would round to none or all, or close to them.
pub fn percent(share: f64) -> String {
    let distance = share.abs().min((1.0 - share).abs());
    if distance == 0.0 {
        return format!("{:.0}%", share * 100.0);
    }
    let decimals = (-(distance * 100.0).log10().floor()).clamp(1.0, 8.0) as usize;
    format!("{:.decimals$}%", share * 100.0)
}

fn three_digits(number: f64) -> String {
    let decimals = match number.abs() {
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    let text = format!("{number:.decimals$}");
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

pub fn millis(ms: f64) -> String {
    let (size, unit) = match ms.abs() {
        7_200_000.0.. => (3_600_000.0, "h"),
        600_000.0.. => (60_000.0, "min"),
        999.5.. => (1000.0, "s"),
        _ => (1.0, "ms"),
    };
    format!("{} {unit}", three_digits(ms / size))
}

/// `1234567` as `1.23M`.
pub fn compact(number: f64) -> String {
    let (size, unit) = match number.abs() {
        999_500_000.0.. => (1e9, "B"),
        999_500.0.. => (1e6, "M"),
        999.5.. => (1e3, "K"),
        _ => (1.0, ""),
    };
    format!("{}{unit}", three_digits(number / size))
}

pub fn usd(amount: f64) -> String {
    match amount {
        1000.0.. => format!("${}", grouped(amount.round() as u64)),
        0.0 | 0.1.. => format!("${amount:.2}"),
        _ => format!("${amount:.4}"),
    }
}

pub fn in_unit(value: f64, unit: Unit) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match unit {
        Unit::Milliseconds => millis(value),
        Unit::Share => percent(value),
        Unit::Number if value.fract() == 0.0 || value.abs() >= 100.0 => {
            format!("{sign}{}", grouped(value.abs().round() as u64))
        }
        Unit::Number if value.abs() >= 10.0 => format!("{value:.1}"),
        Unit::Number => format!("{value:.3}"),
    }
}

pub fn duration(time: Time) -> String {
    millis(time.as_millis_f64())
}

/// A moment in a run, such as `1m30s`, to the second.
pub fn clock(time: Time) -> String {
    Time::from_secs(time.ceil_secs()).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_never_rounds_to_all_or_nothing() {
        let shown = [1.0, 0.0, 0.7312, 0.99996, 0.00004].map(percent);
        assert_eq!(shown, ["100%", "0%", "73.1%", "99.996%", "0.004%"]);
    }

    #[test]
    fn times_and_counts_keep_three_digits() {
        assert_eq!(
            [0.25, 999.7, 2950.0, 61_000.0, 86_400_000.0].map(millis),
            ["0.25 ms", "1 s", "2.95 s", "61 s", "24 h"]
        );
        assert_eq!([12.0, 450_000.0, 1_234_567.0].map(compact), ["12", "450K", "1.23M"]);
    }
}
