//! What went wrong with one attempt, and whether another could go better.

mod signs;

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;
use zuno_schema::event::{Advice, FailureKind};

use self::signs::{Cause, cause_of};
use crate::json::items;
use crate::reply::Tokens;

/// Whether another attempt could go better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// The same request would fail again.
    Never,
    /// Try again, at the cost of an attempt.
    Retry,
    /// The provider is throttling: slow down and wait for it.
    Wait,
}

/// Why one attempt gave no answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fault {
    /// The class of the failure.
    pub kind: FailureKind,
    /// Whether to try again.
    pub recovery: Recovery,
    /// The HTTP status of an error response.
    pub status: Option<u16>,
    /// What the provider said. It may echo a credential.
    pub message: String,
    /// How long the provider asks to be left alone.
    pub retry_after: Option<Duration>,
    /// The provider's final count, if it gave one in spite of the fault.
    pub tokens: Option<Box<Tokens>>,
    /// What the table of errors says it means.
    cause: Option<Cause>,
    is_through_proxy: bool,
}

impl Fault {
    /// A fault that another attempt would meet too.
    pub fn permanent(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            recovery: Recovery::Never,
            status: None,
            message,
            retry_after: None,
            tokens: None,
            cause: None,
            is_through_proxy: false,
        }
    }

    /// A fault that another attempt may not meet.
    pub fn transient(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { recovery: Recovery::Retry, ..Self::permanent(kind, message) }
    }

    pub(crate) fn broken_stream(problem: &str) -> Self {
        Self::transient(FailureKind::Network, format!("the stream broke: {problem}"))
    }

    /// Attaches the usage that the provider reported, since a failed answer is billed too.
    pub(crate) fn counting(self, tokens: Option<Tokens>) -> Self {
        Self { tokens: tokens.map(Box::new), ..self }
    }

    /// Names the proxy that the request went through, if there is one.
    pub(crate) fn through(self, proxy: Option<&str>) -> Self {
        let Some(proxy) = proxy else { return self };
        let message = format!("through the proxy at {proxy}: {}", self.message);
        Self { message, is_through_proxy: true, ..self }
    }

    fn of_cause(cause: Cause, message: String) -> Self {
        let kind = match cause {
            Cause::LargerThanRate | Cause::Overflow => FailureKind::ContextOverflow,
            Cause::Quota => FailureKind::Quota,
            Cause::Policy => FailureKind::Refused,
            Cause::Image => FailureKind::BadImage,
            Cause::StaleReasoning => FailureKind::StaleReasoning,
            Cause::NeedsResponses | Cause::Invalid => FailureKind::Provider,
            Cause::Certificate => FailureKind::Network,
            Cause::Credential => FailureKind::Auth,
            Cause::Throttled => FailureKind::RateLimit,
        };
        let recovery = if cause == Cause::Throttled { Recovery::Wait } else { Recovery::Never };
        Self { recovery, cause: Some(cause), ..Self::permanent(kind, message) }
    }

    /// No response came.
    pub(crate) fn from_connection(problem: String) -> Self {
        if cause_of(None, &[], &problem.to_lowercase()) == Some(Cause::Certificate) {
            let message = format!("the server's certificate is not trusted: {problem}");
            return Self::of_cause(Cause::Certificate, message);
        }
        Self::transient(FailureKind::Network, problem)
    }

    /// A stop reason that is not one of its API's own. It is never success.
    pub(crate) fn from_stop_reason(reason: &str) -> Self {
        let message = format!("the model stopped with `{reason}`");
        match cause_of(None, &[reason.to_lowercase()], "") {
            Some(cause) => Self::of_cause(cause, message),
            None => Self::transient(FailureKind::Provider, message),
        }
    }

    /// An error response. `retry-after` and `x-should-retry` override what its body suggests.
    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let json = serde_json::from_slice(body)
            .unwrap_or_else(|_| String::from_utf8_lossy(body).trim().into());
        let mut fault = Self::from_body(Some(status), &json);
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let until = |date: &str| {
            Some(
                httpdate::parse_http_date(date)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        fault.retry_after = (header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000))
            .or_else(|| {
                header("retry-after").and_then(|value| seconds(value).or_else(|| until(value)))
            })
            .or(fault.retry_after);
        match (header("x-should-retry"), fault.kind) {
            (Some("false"), _) => fault.recovery = Recovery::Never,
            (Some("true"), FailureKind::Provider) => fault.recovery = Recovery::Retry,
            _ => {}
        }
        fault
    }

    /// An error document in any provider's shape. `status` is absent inside an HTTP 200.
    pub(crate) fn from_body(status: Option<u16>, body: &Value) -> Self {
        let error = error_in(body);
        let (mut message, mut codes) = (message_of(error), codes_of(error));
        // A gateway's own message says only that the provider behind it failed.
        let raw = &error["metadata"]["raw"];
        if !raw.is_null() {
            let parsed = raw.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
            let inner = error_in(parsed.as_ref().unwrap_or(raw));
            message = format!("{}: {}", message.trim_end_matches('.'), message_of(inner));
            codes.extend(codes_of(inner));
        }
        let code = status.or_else(|| status_in(&error["code"]));
        let is_transient = code.is_none_or(|code| matches!(code, 408 | 409 | 500..));
        let mut fault = match cause_of(code, &codes, &message.to_lowercase()) {
            // Some servers call any error of their own an invalid request.
            Some(Cause::Invalid) if code.is_some() && is_transient => {
                Self::transient(FailureKind::Provider, message)
            }
            // An error that only mentions a rate limit may be about the request.
            Some(Cause::Throttled) if !is_transient && code != Some(429) => {
                Self::permanent(FailureKind::Provider, message)
            }
            Some(cause) => Self::of_cause(cause, message),
            None if is_transient => Self::transient(FailureKind::Provider, message),
            None => Self::permanent(FailureKind::Provider, message),
        };
        let mut details = items(&error["details"]).iter();
        let delay = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
        fault.retry_after = delay.and_then(seconds);
        fault.status = status;
        fault
    }

    /// Whether a fallback route is due: retries are spent, or this provider can never answer.
    pub fn allows_fallback(&self) -> bool {
        self.recovery != Recovery::Never
            || self.kind == FailureKind::Quota
            || matches!(self.cause, Some(Cause::LargerThanRate | Cause::Certificate))
    }

    /// What a person can change so that the request passes, where that is known.
    pub fn remedy(&self) -> Option<&'static str> {
        Some(match (self.cause, self.kind, self.status) {
            (Some(Cause::Certificate), ..) => {
                "if its issuer is yours, or a proxy's, name that CA's file in `SSL_CERT_FILE`"
            }
            _ if self.is_through_proxy => {
                "check the proxy in `HTTPS_PROXY` or `HTTP_PROXY`, or add the provider's host to `NO_PROXY`"
            }
            (Some(Cause::LargerThanRate), ..) => {
                "set the provider's `tokensPerMinute` to that limit, so that requests stay below it"
            }
            (Some(Cause::NeedsResponses), ..) => {
                "set the provider's `transport` to `openai` and its `surface` to `responses`"
            }
            (_, FailureKind::Auth, _) => {
                "check the provider's credential and its access to this model"
            }
            (_, FailureKind::BadImage, _) => "convert or shrink the image, or leave it out",
            (_, FailureKind::ContextOverflow, _) => {
                "shorten the input, or set the model's `limit.context` to what the server holds"
            }
            (_, FailureKind::Truncated, _) => "raise the model's `limit.output` or `maxTokens`",
            (_, FailureKind::Refused | FailureKind::EmptyAnswer, _) => {
                "reword the prompt, or use another model"
            }
            (.., Some(300..=399)) => "set the provider's address to the final one",
            (.., Some(404)) => "check the provider's address and the model's `id`",
            _ => return None,
        })
    }

    /// What a person can do about a run, once no attempt is left.
    pub fn advice(&self) -> Advice {
        Advice::from(match (self.remedy(), self.kind) {
            (Some(remedy), _) => remedy,
            (_, FailureKind::Quota) => "add credit or give the route a `fallback`, then resume",
            (_, FailureKind::RateLimit) => {
                "resume later, or lower the provider's `concurrency` or `requestsPerMinute`"
            }
            (_, FailureKind::Network) => {
                "check that the server is up at the provider's address, then resume"
            }
            (_, FailureKind::Timeout) => {
                "resume, or raise the provider's timeouts if the model is just slow"
            }
            _ if self.recovery == Recovery::Never => return Advice::PreviewRequest,
            _ => "resume when the provider has recovered, or give the route a `fallback`",
        })
    }
}

fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").filter(|error| !error.is_null()).unwrap_or(body)
}

/// The HTTP status that a code stands for. Some servers quote it.
fn status_in(code: &Value) -> Option<u16> {
    let number = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
    number.try_into().ok().filter(|status| (400..600).contains(status))
}

fn message_of(error: &Value) -> String {
    error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned)
}

/// Every field that some provider keeps a code in, in lowercase.
fn codes_of(error: &Value) -> Vec<String> {
    let details = items(&error["details"]);
    let violations = details.iter().flat_map(|detail| items(&detail["violations"]));
    [&error["code"], &error["type"], &error["status"], &error["details"]["error_code"]]
        .into_iter()
        .chain(details.iter().map(|detail| &detail["reason"]))
        .chain(violations.map(|violation| &violation["quotaId"]))
        .filter_map(|code| code.as_str().map(str::to_lowercase))
        .collect()
}

/// Capped at a year, so that adding it to a clock cannot overflow.
fn seconds(value: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(value.trim().parse::<f64>().ok()?.min(31_536_000.0)).ok()
}
