//! Looks up time zones by their IANA names, and suggests the nearest for a name that is unknown.

use jiff::tz::{self, TimeZone};

/// Below this, a name is more likely another zone than a misspelling.
const LEAST_SIMILARITY: f64 = 0.7;

/// The zone with this IANA name, in any case.
pub fn find_zone(name: &str) -> Result<TimeZone, String> {
    if let Some(zone) = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()) {
        return Ok(zone);
    }
    let advice = match nearest(name.trim()) {
        Some(nearest) => format!("did you mean {nearest}?"),
        None if tz::db().is_definitively_empty() => "this host has no zone data, so install tzdata".into(),
        None => "use an IANA name such as Europe/Berlin or UTC".into(),
    };
    Err(format!("unknown time zone {name:?}; {advice}"))
}

fn nearest(name: &str) -> Option<String> {
    // No zone is this long, and the cost grows with the length.
    let wanted = crate::text::shorten(name, 64).to_lowercase().replace(' ', "_");
    let city = |name: &str| name.rsplit('/').next().unwrap_or(name).to_owned();
    let similarity = |known: &str| {
        let known = known.to_lowercase();
        let whole = strsim::normalized_damerau_levenshtein(&wanted, &known);
        (whole.max(strsim::normalized_damerau_levenshtein(&city(&wanted), &city(&known))), whole)
    };
    tz::db()
        .available()
        .map(|known| known.as_str().to_owned())
        // Only places: the nearest abbreviation is some other zone, and Etc/GMT+2 lies two hours *behind* UTC.
        .filter(|known| known.contains('/') && !["Etc/", "posix/", "right/"].iter().any(|area| known.starts_with(area)))
        .map(|known| (similarity(&known), known))
        .filter(|((best, _), _)| *best >= LEAST_SIMILARITY)
        .max_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal))
        .map(|(_, known)| known)
}
