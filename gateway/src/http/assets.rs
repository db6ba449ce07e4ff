//! The dashboard's files, compiled in. They hold no data, so they need no token.

use super::Door;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($media_type:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/", $name), $media_type, include_str!(concat!("page/", $name))),)+)+]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "text/html; charset=utf-8": "index.html";
    "image/svg+xml": "icon.svg";
    "text/css": "styles/base.css", "styles/content.css", "styles/figures.css", "styles/shell.css";
    "text/javascript": "address.js", "api.js", "dom.js", "format.js", "json.js", "main.js", "mutations.js",
        "parts/actions.js", "parts/ansi.js", "parts/chart.js", "parts/graph.js", "parts/icons.js", "parts/layout.js",
        "parts/log.js", "parts/search.js", "parts/shell.js", "parts/steady.js", "parts/tasks.js", "parts/verbatim.js",
        "parts/widgets.js",
        "views/approvals.js", "views/audit.js", "views/cron.js", "views/flows.js", "views/overview.js",
        "views/task.js", "views/tasks.js", "views/workers.js";
};

pub fn router() -> Router<Door> {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, content)| {
        let path = path.trim_suffix("index.html");
        router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], content)))
    })
}
