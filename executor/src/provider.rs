//! Where requests go, and the HTTP client of the tools.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder};
use zuno_providers::{Fault, Http, Reply};
use zuno_schema::event::Media;
use zuno_schema::plan::{Model, Route};

pub(crate) trait Backend {
    fn send<'a>(
        &'a self,
        route: &'a Route,
        body: Bytes,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>>;
}

impl Backend for Http {
    fn send<'a>(
        &'a self,
        route: &'a Route,
        body: Bytes,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        Box::pin(self.send(&route.model, body, None))
    }
}

pub(crate) fn unfit(model: &Model, media: &Media) -> Option<String> {
    zuno_providers::request::check_media(model, media).err().map(|reason| reason.to_string())
}

/// A credential never follows a redirect to another origin.
pub(crate) fn client_builder() -> ClientBuilder {
    let same_origin = Policy::custom(|attempt| {
        let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if stays && attempt.previous().len() < 5 { attempt.follow() } else { attempt.stop() }
    });
    Client::builder()
        .user_agent(concat!("zuno/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(30))
        .redirect(same_origin)
}

/// The error and its causes, without the address, which may hold a credential.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}
