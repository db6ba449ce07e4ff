//! Guessing which known word a misspelt one stands for.

/// The candidate that `word` is most likely a misspelling or an abbreviation of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No candidate is this long, and the cost grows with the length.
    let word = word.chars().take(64).collect::<String>().to_lowercase();
    let distance = |candidate: &&str| {
        let candidate = candidate.to_lowercase();
        let mut letters = candidate.chars();
        let is_short_for = word.len() >= 3 && word.chars().all(|letter| letters.any(|other| other == letter));
        strsim::damerau_levenshtein(&word, &candidate).min(if is_short_for { 2 } else { usize::MAX })
    };
    candidates.into_iter().min_by_key(distance)
}

/// Rewrites serde's "unknown field `a`, expected one of `b`, `c`" to name the likeliest key.
pub fn with_nearest_key(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(key) = quoted.next().filter(|_| message.starts_with("unknown field")) else { return message.to_owned() };
    let known: Vec<_> = quoted.collect();
    let Some(closest) = nearest(key, known.iter().copied()) else { return message.to_owned() };
    let is_a_slip = strsim::damerau_levenshtein(&key.to_lowercase(), &closest.to_lowercase()) <= key.len() / 3;
    let all = if is_a_slip { String::new() } else { format!(", of: {}", known.join(", ")) };
    format!("unknown key `{key}`; the nearest known key is `{closest}`{all}")
}
