//! What went wrong with one attempt, and whether another could go better.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;
use zuno_schema::event::{Advice, FailureKind};

use crate::json::{items, text};
use crate::reply::{Reply, Tokens};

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
    /// What the provider counted in spite of the fault.
    pub tokens: Option<Box<Tokens>>,
}

const OVERFLOW_CODES: [&str; 2] = ["context_length_exceeded", "exceed_context_size_error"];
const OVERFLOW_PHRASES: [&str; 5] = [
    "prompt is too long",
    "exceed context limit",
    "maximum context length",
    "input token count",
    "exceeds the context window",
];
const QUOTA_CODES: [&str; 5] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
    "billing_error",
];
const QUOTA_PHRASES: [&str; 2] = ["credit balance is too low", "specified api usage limits"];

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
        }
    }

    /// A fault that another attempt may not meet.
    pub fn transient(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { recovery: Recovery::Retry, ..Self::permanent(kind, message) }
    }

    pub(crate) fn broken_stream(problem: &str) -> Self {
        Self::transient(FailureKind::Network, format!("the stream broke: {problem}"))
    }

    /// What the provider had counted by then is paid for.
    pub(crate) fn after(self, partial: &Reply) -> Self {
        Self { tokens: self.tokens.or(partial.tokens.map(Box::new)), ..self }
    }

    /// An error response. The headers have the last word on retrying.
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
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let message = error["message"]
            .as_str()
            .or(error.as_str())
            .map_or_else(|| error.to_string(), str::to_owned);
        let details = items(&error["details"]);
        let codes: Vec<&str> =
            [&error["code"], &error["type"], &error["status"], &error["details"]["error_code"]]
                .into_iter()
                .chain(details.iter().map(|detail| &detail["reason"]))
                .filter_map(Value::as_str)
                .collect();
        let has = |names: &[&str]| codes.iter().any(|code| names.contains(code));
        let lowercase = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        let code = status.or_else(|| error["code"].as_u64().and_then(|code| code.try_into().ok()));
        let mut violations = details.iter().flat_map(|detail| items(&detail["violations"]));

        // Gemini's per-minute limit talks of quota too, so a 429 is judged by its fields alone.
        let (kind, recovery) =
            if has(&OVERFLOW_CODES) || (code != Some(429) && says(&OVERFLOW_PHRASES)) {
                (FailureKind::ContextOverflow, Recovery::Never)
            } else if has(&QUOTA_CODES)
                || code == Some(402)
                || (code == Some(400) && says(&QUOTA_PHRASES))
                || codes.iter().any(|code| code.ends_with("spend_limit_exceeded"))
                || violations.any(|violation| text(&violation["quotaId"]).contains("PerDay"))
            {
                (FailureKind::Quota, Recovery::Never)
            } else if matches!(code, Some(401 | 403))
                || has(&[
                    "authentication_error",
                    "permission_error",
                    "invalid_api_key",
                    "API_KEY_INVALID",
                ])
            {
                (FailureKind::Auth, Recovery::Never)
            } else if code == Some(429)
                || has(&["rate_limit_error", "rate_limit_exceeded", "slow_down"])
            {
                (FailureKind::RateLimit, Recovery::Wait)
            } else {
                let passes = match code {
                    Some(code) => matches!(code, 408 | 409 | 500..),
                    None => !has(&[
                        "invalid_request_error",
                        "not_found_error",
                        "request_too_large",
                        "invalid_prompt",
                    ]),
                };
                (FailureKind::Provider, if passes { Recovery::Retry } else { Recovery::Never })
            };
        let delay =
            details.iter().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
        Self { kind, recovery, status, message, retry_after: delay.and_then(seconds), tokens: None }
    }

    /// Whether a fallback route is due: retries are spent, or the quota is gone.
    pub fn allows_fallback(&self) -> bool {
        self.recovery != Recovery::Never || self.kind == FailureKind::Quota
    }

    /// What a person can do once no attempt is left.
    pub fn advice(&self) -> Advice {
        Advice::from(match (self.kind, self.status) {
            (FailureKind::Auth, _) => {
                "check the provider's credential and its access to this model"
            }
            (FailureKind::Quota, _) => "add credit or give the route a `fallback`, then resume",
            (FailureKind::RateLimit, _) => "resume later, or lower the provider's `concurrency`",
            (FailureKind::Network, _) => {
                "check that the server is up at the provider's address, then resume"
            }
            (FailureKind::Timeout, _) => {
                "resume, or raise the provider's timeouts if the model is just slow"
            }
            (FailureKind::ContextOverflow, _) => {
                "shorten the input, or correct the model's `limit.context`"
            }
            (FailureKind::Truncated, _) => "raise the model's `limit.output` or `maxTokens`",
            (FailureKind::Refused | FailureKind::EmptyAnswer, _) => {
                "reword the prompt, or use another model"
            }
            (_, Some(300..=399)) => "set the provider's address to the final one",
            (_, Some(404)) => "check the provider's address and the model's `id`",
            _ if self.recovery == Recovery::Never => return Advice::PreviewRequest,
            _ => "resume when the provider has recovered, or give the route a `fallback`",
        })
    }
}

/// Capped at a year, so that adding it to a clock cannot overflow.
fn seconds(value: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(value.trim().parse::<f64>().ok()?.min(31_536_000.0)).ok()
}
