//! The standard variables: <https://opentelemetry.io/docs/specs/otel/protocol/exporter/> and
//! <https://opentelemetry.io/docs/specs/otel/configuration/sdk-environment-variables/>.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;
use zuno_schema::Environment;

use super::content::Capture;
use super::context::{Parent, Sampler};
use super::otlp::Attribute;

const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const MAX_CAPTURED_CHARS: usize = 32_000;

#[derive(Clone, Copy, PartialEq, strum::EnumString)]
pub(super) enum Protocol {
    #[strum(serialize = "http/protobuf")]
    Protobuf,
    #[strum(serialize = "http/json")]
    Json,
    #[strum(serialize = "grpc")]
    Grpc,
}

pub(super) struct Collector {
    pub url: Url,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub timeout: Duration,
    /// A PEM file with the roots that the collector's certificate must chain to.
    pub certificate: Option<PathBuf>,
    /// zuno's own certificate and key.
    pub identity: Vec<PathBuf>,
    pub resource: Vec<Attribute>,
    /// How long spans gather before they are sent.
    pub delay: Duration,
    pub max_batch: usize,
    pub max_queue: usize,
}

pub(super) struct Settings {
    pub collector: Collector,
    pub parent: Option<Parent>,
    pub sampler: Sampler,
    pub capture: Capture,
}

/// It does not quote the value, which may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("`{name}` must be {form}")]
pub(super) struct BadVariable {
    name: String,
    form: &'static str,
}

struct Variable<'e> {
    name: String,
    /// Absent if it is unset or blank.
    value: Option<&'e str>,
}

impl<'e> Variable<'e> {
    fn new(environment: &'e Environment, name: &str) -> Self {
        let value = environment.get(name).map(str::trim).filter(|value| !value.is_empty());
        Self { name: name.to_owned(), value }
    }

    fn bad(&self, form: &'static str) -> BadVariable {
        BadVariable { name: self.name.clone(), form }
    }

    fn word(&self) -> Option<String> {
        self.value.map(str::to_ascii_lowercase)
    }

    fn parse<T: FromStr>(&self, form: &'static str) -> Result<Option<T>, BadVariable> {
        self.word().map(|word| word.parse().map_err(|_| self.bad(form))).transpose()
    }

    fn count(&self, default: usize) -> Result<usize, BadVariable> {
        let count = self.parse::<NonZero<u32>>("a whole number above 0")?;
        Ok(count.map_or(default, |count| count.get() as usize))
    }

    fn milliseconds(&self, default: u32) -> Result<Duration, BadVariable> {
        Ok(Duration::from_millis(self.parse("a number of milliseconds")?.unwrap_or(default).into()))
    }

    fn pairs(&self) -> Result<Vec<(String, String)>, BadVariable> {
        let decode = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let pair = |text: &str| {
            let (name, value) = text.split_once('=').ok_or_else(|| self.bad("like `a=1,b=2`"))?;
            Ok((decode(name), decode(value)))
        };
        let written = self.value.unwrap_or_default().split(',');
        written.filter(|text| !text.trim().is_empty()).map(pair).collect()
    }
}

/// The variable for traces, or else that for all signals.
fn of_exporter<'e>(environment: &'e Environment, ending: &str) -> Variable<'e> {
    let own = Variable::new(environment, &format!("OTEL_EXPORTER_OTLP_TRACES_{ending}"));
    if own.value.is_some() {
        return own;
    }
    Variable::new(environment, &format!("OTEL_EXPORTER_OTLP_{ending}"))
}

impl Settings {
    /// Returns `None` if no traces are wanted.
    pub(super) fn read(environment: &Environment) -> Result<Option<Self>, BadVariable> {
        let variable = |name| Variable::new(environment, name);
        let exporters = variable("OTEL_TRACES_EXPORTER").word();
        if of_exporter(environment, "ENDPOINT").value.is_none()
            || exporters.is_some_and(|names| names.split(',').all(|name| name.trim() != "otlp"))
            || variable("OTEL_SDK_DISABLED").parse("`true` or `false`")? == Some(true)
        {
            return Ok(None);
        }
        let state = variable("TRACESTATE").value.unwrap_or_default();
        let asked = variable("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        let capture = match asked.word().as_deref() {
            Some("true" | "span_only" | "span_and_event") => {
                let common =
                    variable("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT").count(MAX_CAPTURED_CHARS)?;
                Capture::UpTo(variable("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT").count(common)?)
            }
            None | Some("false" | "no_content" | "event_only") => Capture::Nothing,
            Some(_) => return Err(asked.bad("`true` or `false`")),
        };
        Ok(Some(Self {
            collector: collector(environment)?,
            // The standard has a parent that is not valid ignored.
            parent: variable("TRACEPARENT").value.and_then(|parent| Parent::parse(parent, state)),
            sampler: sampler(
                &variable("OTEL_TRACES_SAMPLER"),
                &variable("OTEL_TRACES_SAMPLER_ARG"),
            )?,
            capture,
        }))
    }
}

fn collector(environment: &Environment) -> Result<Collector, BadVariable> {
    let (variable, own) =
        (|name| Variable::new(environment, name), |ending| of_exporter(environment, ending));
    let protocol = own("PROTOCOL").parse("`http/protobuf`, `http/json` or `grpc`")?;
    let protocol = protocol.unwrap_or(Protocol::Protobuf);
    let path = |ending| own(ending).value.map(PathBuf::from);
    let timeout = own("TIMEOUT").milliseconds(10_000)?;
    if path("CLIENT_CERTIFICATE").is_some() != path("CLIENT_KEY").is_some() {
        return Err(
            own("CLIENT_KEY").bad("set together with `OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE`")
        );
    }
    Ok(Collector {
        url: address(&own("ENDPOINT"), protocol)?,
        protocol,
        headers: headers(&own("HEADERS"))?,
        // 0 means no limit.
        timeout: if timeout.is_zero() { Duration::from_hours(24) } else { timeout },
        certificate: path("CERTIFICATE"),
        identity: ["CLIENT_CERTIFICATE", "CLIENT_KEY"].into_iter().filter_map(path).collect(),
        resource: resource(&variable("OTEL_RESOURCE_ATTRIBUTES"), &variable("OTEL_SERVICE_NAME"))?,
        delay: variable("OTEL_BSP_SCHEDULE_DELAY").milliseconds(1000)?,
        max_batch: variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").count(512)?,
        max_queue: variable("OTEL_BSP_MAX_QUEUE_SIZE").count(65_536)?,
    })
}

fn address(endpoint: &Variable<'_>, protocol: Protocol) -> Result<Url, BadVariable> {
    let url = endpoint.value.and_then(|value| Url::parse(value).ok());
    let Some(mut url) = url.filter(|url| ["http", "https"].contains(&url.scheme())) else {
        return Err(endpoint.bad("an address that begins with `http://` or `https://`"));
    };
    if protocol == Protocol::Grpc {
        url.set_path(GRPC_PATH);
    } else if !endpoint.name.contains("_TRACES_") {
        url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
    }
    Ok(url)
}

fn headers(variable: &Variable<'_>) -> Result<HeaderMap, BadVariable> {
    let header = |(name, value): (String, String)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| variable.bad("names and values that an HTTP header can have"))
    };
    variable.pairs()?.into_iter().map(header).collect()
}

fn resource(written: &Variable<'_>, service: &Variable<'_>) -> Result<Vec<Attribute>, BadVariable> {
    let own = [("service.name", "zuno"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let mut all = BTreeMap::from(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
    all.extend(written.pairs()?);
    all.extend(service.value.map(|name| ("service.name".to_owned(), name.to_owned())));
    Ok(all.into_iter().map(|(key, value)| Attribute::new(&key, value)).collect())
}

fn sampler(name: &Variable<'_>, argument: &Variable<'_>) -> Result<Sampler, BadVariable> {
    let word = name.word().unwrap_or("parentbased_always_on".to_owned());
    let without_parent = word.strip_prefix("parentbased_");
    let ratio = match without_parent.unwrap_or(&word) {
        "always_on" => 1.0,
        "always_off" => 0.0,
        "traceidratio" => {
            const FORM: &str = "a number from 0 to 1";
            let ratio = argument.parse(FORM)?.unwrap_or(1.0);
            if !(0.0..=1.0).contains(&ratio) {
                return Err(argument.bad(FORM));
            }
            ratio
        }
        _ => {
            return Err(name.bad(
                "`always_on`, `always_off` or `traceidratio`, with or without `parentbased_`",
            ));
        }
    };
    Ok(Sampler { follows_parent: without_parent.is_some(), ratio })
}
