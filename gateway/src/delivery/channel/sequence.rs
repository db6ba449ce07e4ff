//! Delivers a notice to a service that takes the text and each file as separate requests.
//! The text goes first, then the files, then a note that names any the service refused.

use super::chat::Chat;
use super::files::{self, LeftOut, Limits, Upload};
use super::text::Format;
use super::{Outgoing, SendFailure};

/// These services take any file that a worker will send.
const FILES: Limits = Limits { count: 10, each_bytes: usize::MAX, total_bytes: usize::MAX };

pub trait Service {
    const TEXT: Format;

    /// Returns the conversation's id, which a target that names a user is not.
    async fn post_text(chat: &Chat<'_>, text: &str) -> Result<String, SendFailure>;

    async fn post_file(chat: &Chat<'_>, conversation: &str, file: &Upload<'_>) -> Result<(), SendFailure>;
}

pub async fn send<S: Service>(chat: &Chat<'_>, outgoing: &Outgoing) -> Result<(), SendFailure> {
    let (uploads, left_out) = files::sort(&outgoing.files, &FILES);
    let mut progress = chat.bookmark.load();
    let conversation = match progress.posted_in.take() {
        Some(conversation) => conversation,
        None => S::post_text(chat, &S::TEXT.render(&outgoing.text, &left_out)).await?,
    };
    progress.posted_in = Some(conversation.clone());
    chat.bookmark.save(&progress);
    for file in &uploads {
        if progress.has_settled(file.path) {
            continue;
        }
        match S::post_file(chat, &conversation, file).await {
            Ok(()) => progress.delivered.push(file.path.to_owned()),
            Err(failure) if failure.permanent => progress.refused.push(LeftOut::new(file.path, &failure.message)),
            Err(failure) => return Err(failure),
        }
        chat.bookmark.save(&progress);
    }
    if !progress.refused.is_empty() {
        S::post_text(chat, &S::TEXT.render("", &progress.refused)).await?;
    }
    chat.bookmark.clear();
    Ok(())
}
