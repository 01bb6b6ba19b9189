//! Soundness, fuzzing, and the conformance cases of CEL.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use zuno_diagnostics::{Severity, Sources, Span};
use zuno_schema::expression::{Bindings, Datum, EvalError, Expression, Type, Variable};
use zuno_schema::json::{Object, object};

use super::checker::Checker;
use super::names::Names;

/// Whether `check` finds no error in `expression`, where `inputs` has this type.
fn is_accepted(expression: &Expression, inputs: &Type) -> bool {
    let file = Sources::new(crate::secrets::find_in_text).add(String::new(), None, String::new());
    let span_of = |_: &_| Span::new(file, 0..0);
    let mut names = Names::default();
    names.define(Variable::Inputs, inputs.clone());
    let mut checker = Checker::new(expression.text(), &span_of);
    checker.type_of(expression.tree(), &names);
    checker.findings.iter().all(|finding| finding.severity < Severity::Error)
}

fn evaluate(expression: &Expression, inputs: &Value, kind: &Type) -> Result<Value, EvalError> {
    let datum = Datum::typed(Arc::new(inputs.clone()), kind.clone());
    expression.evaluate(&Bindings::from([(Variable::Inputs, Arc::new(datum))]))
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// `ZUNO_TEST_EXPRESSIONS` sets the number of seeds.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("ZUNO_TEST_EXPRESSIONS").map_or(usual, |count| count.parse().unwrap())
}

const KEYS: [&str; 3] = ["a", "b", "c"];

fn random_schema(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 9 } else { 16 }) {
        kind @ 0..4 => json!({ "type": (["string", "integer", "number", "boolean"][kind]) }),
        4 => json!({ "enum": ["a", "b"] }),
        5 => json!({ "enum": [1, 2] }),
        6 => json!({ "enum": ["a", 1.5, null] }),
        7 => json!({ "type": [pick(rng, &["string", "integer", "number"]), "null"] }),
        8 => json!({ "type": ["integer", pick(rng, &["string", "number"])] }),
        9 | 10 => json!({ "type": "array", "items": random_schema(rng, depth - 1) }),
        11 => json!({ "anyOf": [random_schema(rng, depth - 1), random_schema(rng, depth - 1)] }),
        12 => json!({ "type": "object", "additionalProperties": random_schema(rng, depth - 1) }),
        _ => random_object(rng, depth - 1),
    }
}

fn random_object(rng: &mut Rng, depth: usize) -> Value {
    let properties = Object::from_iter(KEYS.map(|key| (key.to_owned(), random_schema(rng, depth))));
    let required = Vec::from_iter(KEYS.into_iter().filter(|_| rng.u8(..3) > 0));
    json!({ "type": "object", "properties": properties, "required": required })
}

fn random_value(rng: &mut Rng, schema: &Value) -> Value {
    let mut one_of =
        |list: &Value| list.as_array().map(|list| list[rng.usize(..list.len())].clone());
    if let Some(value) = one_of(&schema["enum"]) {
        return value;
    }
    if let Some(branch) = one_of(&schema["anyOf"]) {
        return random_value(rng, &branch);
    }
    let kind = one_of(&schema["type"]).unwrap_or_else(|| schema["type"].clone());
    let mut number = |texts: &[&str]| serde_json::from_str(pick(rng, texts)).unwrap();
    match kind.as_str().unwrap() {
        // To JSON Schema, `2.0` is an integer and `2` is a number.
        "integer" => {
            number(&["0", "1", "2.0", "-3", "9223372036854775807", "18446744073709551615"])
        }
        "number" => number(&["0", "2", "1.5", "-1e300"]),
        "string" => pick(rng, &["", "a", "b", "12", "é b"]).into(),
        "boolean" => rng.bool().into(),
        "array" => (0..rng.usize(..3)).map(|_| random_value(rng, &schema["items"])).collect(),
        "object" => {
            let mut members = Object::new();
            for key in KEYS {
                let is_required =
                    schema["required"].as_array().is_some_and(|all| all.contains(&json!(key)));
                if is_required || rng.bool() {
                    let inner =
                        schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                    members.insert(key.to_owned(), random_value(rng, inner));
                }
            }
            members.into()
        }
        _ => Value::Null,
    }
}

/// Every form of the language. `$` stands for a part, and `#` for one part that recurs.
const FORMS: [&str; 50] = [
    "$.a",
    "$.b",
    "$.c",
    "$['a']",
    "$[0]",
    "$[$]",
    "[$, $]",
    "{'a': $, 'b': $}",
    "!$",
    "-$",
    "$ + $",
    "$ - $",
    "$ * $",
    "$ / $",
    "$ % $",
    "$ == $",
    "$ != $",
    "$ < $",
    "$ >= $",
    "$ in $",
    "$ && $",
    "$ || $",
    "$ ? $ : $",
    "size($)",
    "$.size()",
    "$.contains($)",
    "$.startsWith($)",
    "$.endsWith($)",
    "$.matches('a+')",
    "$.trim()",
    "$.lowerAscii()",
    "$.split($)",
    "$.join($)",
    "int($)",
    "double($)",
    "string($)",
    "$.all(x, x == $)",
    "$.exists(x, has(x.a) && x.a == $)",
    "$.exists_one(x, x > $)",
    "$.filter(x, x != null)",
    "$.map(x, x + $)",
    "$.map(x, x.a)",
    "$.map(x, has(x.b), x.b)",
    "has(#.a) ? #.a : $",
    "!has(#.b) || #.b == $",
    "has(#.c) || #.c == $",
    "# != null ? # : $",
    "# == null || # > 0",
    "'a' in # ? #['a'] : $",
    "has(#.a) && #.a != null ? # : $",
];
const LEAVES: [&str; 14] = [
    "inputs", "inputs.a", "inputs.b", "inputs.c", "0", "2", "1.5", "'a'", "''", "true", "null",
    "[]", "['a']", "{}",
];

fn fill(rng: &mut Rng, form: &str, parts: &[String]) -> String {
    let mut part = || {
        let part = &parts[rng.usize(..parts.len())];
        let is_path = part.starts_with("inputs") && !part.contains(' ');
        if is_path { part.clone() } else { format!("({part})") }
    };
    let mut text = String::new();
    let recurring = part();
    for letter in form.chars() {
        match letter {
            '$' => text += &part(),
            '#' => text += &recurring,
            _ => text.push(letter),
        }
    }
    text
}

/// Expressions grow from parts that were accepted, so that deep ones are accepted too.
#[test]
fn an_accepted_expression_meets_no_wrong_type_and_no_missing_field() {
    let (mut accepted, mut refused, mut forms) = (0, 0, BTreeSet::new());
    for seed in seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let schema = random_object(&mut rng, 2);
        let kind = Type::of_schema(&object(schema.clone()));
        let values = Vec::from_iter((0..6).map(|_| random_value(&mut rng, &schema)));
        let validator = jsonschema::validator_for(&schema).unwrap();
        assert!(values.iter().all(|value| validator.is_valid(value)), "seed {seed}");

        let mut parts = Vec::from(LEAVES.map(str::to_owned));
        for _ in 0..400 {
            let form = pick(&mut rng, &FORMS);
            let text = fill(&mut rng, form, &parts);
            let Some(expression) =
                Expression::parse(&text).ok().filter(|parsed| is_accepted(parsed, &kind))
            else {
                refused += 1;
                continue;
            };
            for value in &values {
                if let Err(error @ (EvalError::Absent(_) | EvalError::WrongType(_))) =
                    evaluate(&expression, value, &kind)
                {
                    panic!("seed {seed}: `{text}` on {value} under {schema}: {error}");
                }
            }
            accepted += 1;
            forms.insert(form);
            if text.len() < 120 && text.contains("inputs") && (text.len() < 20 || rng.bool()) {
                parts.push(text);
            }
        }
    }
    println!("{accepted} accepted, {refused} refused");
    assert_eq!(Vec::from_iter(FORMS.iter().filter(|form| !forms.contains(*form))), [&""; 0]);
    assert!(accepted > 2000 && refused > 2000, "{accepted} accepted, {refused} refused");
}

#[test]
fn no_text_makes_the_parser_the_checker_or_the_evaluator_panic() {
    let noise = [
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "'",
        "\"",
        "'''",
        "\\",
        "\\u",
        "\\x",
        "\\777",
        "r'",
        "b'",
        ".",
        ".?",
        ",",
        ":",
        "?",
        "-",
        "!",
        "`",
        "//",
        "\n",
        "\0",
        "é",
        "😀",
        " ",
        "0x",
        "1e",
        "1u",
        "9223372036854775808",
        "nodes",
        "has(",
        "in",
        "x",
        ".map(",
        "@",
        "-9223372036854775808",
    ];
    let (inputs, kind) = (json!({ "a": [1], "b": "é", "c": { "a": 1.5 } }), Type::Unknown);
    let mut parsed = 0;
    for seed in seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let mut parts = Vec::from(LEAVES.map(str::to_owned));
        for _ in 0..300 {
            let form = pick(&mut rng, &FORMS);
            let mut text = fill(&mut rng, form, &parts);
            if text.len() < 100 {
                parts.push(text.clone());
            }
            for _ in 0..rng.usize(..3) {
                let start = text.floor_char_boundary(rng.usize(..=text.len()));
                let end = text.floor_char_boundary(start + rng.usize(..3));
                let times = if rng.u8(..20) == 0 { rng.usize(..1500) } else { 1 };
                text.replace_range(start..end, &pick(&mut rng, &noise).repeat(times));
            }
            match Expression::parse(&text) {
                Ok(expression) => {
                    is_accepted(&expression, &Type::Never);
                    let _ = evaluate(&expression, &inputs, &kind);
                    parsed += 1;
                }
                Err(error) => assert!(
                    text.get(error.range.clone()).is_some(),
                    "seed {seed}: {text:?} {error:?}"
                ),
            }
        }
    }
    assert!(parsed > 2000, "{parsed}");
}

#[test]
fn length_depth_and_cost_are_bounded() {
    let chain = |link: &str, times| format!("inputs{}", link.repeat(times));
    for text in [
        chain(" ", 5000),
        chain(".a", 100),
        chain("[0]", 100),
        chain(" + 1", 900),
        "[".repeat(2000) + &"]".repeat(2000),
        "!".repeat(3001) + "-!-!x" + &"[".repeat(900),
    ] {
        assert!(Expression::parse(&text).is_err(), "{text}");
    }
    let numbers = json!(Vec::from_iter(0..2000));
    let doubling = format!("['ab']{}", ".map(s, s + s + s + s + s + s + s + s)".repeat(14));
    for text in [
        "inputs.all(a, inputs.all(b, inputs.all(c, true))) || true",
        "inputs.map(a, inputs)",
        &doubling,
    ] {
        let value = evaluate(&Expression::parse(text).unwrap(), &numbers, &Type::Unknown);
        assert_eq!(value.err(), Some(EvalError::TooCostly), "{text}");
    }
    let large = json!(Vec::from_iter((0..10_000).map(|number| format!("src/file{number}.rs"))));
    let usual = Expression::parse("inputs.filter(f, f.endsWith('.rs')).map(f, {'path': f}).size()")
        .unwrap();
    assert_eq!(evaluate(&usual, &large, &Type::Unknown), Ok(json!(10_000)));
}

#[test]
fn ordering_a_nan_is_a_fault_of_the_value_and_not_of_its_type() {
    for text in ["1.0 < 0.0 / 0.0", "double('NaN') >= 1"] {
        let value = Expression::parse(text).unwrap().evaluate(&Bindings::new());
        assert!(matches!(value, Err(EvalError::BadValue(_))), "{text}: {value:?}");
    }
}

/// A `cel.expr.Value` in protobuf's JSON form, if our values can hold it.
fn expected_value(value: &Value) -> Option<Value> {
    let (kind, inner) = value.as_object()?.iter().next()?;
    let members = |key: &str| inner[key].as_array().cloned().unwrap_or_default();
    match kind.as_str() {
        "nullValue" => Some(Value::Null),
        "boolValue" | "stringValue" => Some(inner.clone()),
        "int64Value" => Some(inner.as_str()?.parse::<i64>().ok()?.into()),
        "doubleValue" => Some(inner.as_f64()?.into()),
        "listValue" => members("values").iter().map(expected_value).collect(),
        "mapValue" => {
            let entry = |entry: &Value| {
                Some((
                    entry["key"]["stringValue"].as_str()?.to_owned(),
                    expected_value(&entry["value"])?,
                ))
            };
            members("entries").iter().map(entry).collect::<Option<Object>>().map(Value::from)
        }
        _ => None,
    }
}

/// `ZUNO_TEST_CEL_CASES` names a JSON file with the cases of the npm package `@bufbuild/cel-spec`.
/// A case is in our subset if `check` accepts its expression, and JSON can hold its result.
#[test]
#[ignore = "needs the conformance cases"]
fn the_conformance_cases_in_our_subset_pass() {
    let text = std::fs::read_to_string(std::env::var("ZUNO_TEST_CEL_CASES").unwrap()).unwrap();
    let all: Value = serde_json::from_str(&text).unwrap();
    let list = |value: &Value, key: &str| value[key].as_array().cloned().unwrap_or_default();
    let sections = list(&all, "suites").into_iter().flat_map(|file| list(&file, "suites"));
    let cases = Vec::from_iter(sections.flat_map(|section| list(&section, "tests")));
    let (mut passed, mut failures) = (0, Vec::new());
    for case in cases.iter().map(|case| &case["original"]) {
        let text = case["expr"].as_str().unwrap_or_default();
        let Some(expression) =
            Expression::parse(text).ok().filter(|parsed| is_accepted(parsed, &Type::Unknown))
        else {
            continue;
        };
        let expected = match (
            case.get("value").or(case["typedResult"].get("result")),
            case.get("evalError"),
        ) {
            (Some(value), _) if let Some(value) = expected_value(value) => Some(value),
            (Some(_), _) => continue,
            (None, Some(_)) => None,
            (None, None) if case.get("typedResult").is_some() => continue,
            // The format's default.
            (None, None) => Some(true.into()),
        };
        match expression.evaluate(&Bindings::new()) {
            actual if actual.clone().ok() == expected => passed += 1,
            actual => failures.push(format!("{text}: {actual:?}, not {expected:?}")),
        }
    }
    println!("{passed} of {} conformance cases are in the subset, and pass", cases.len());
    assert_eq!(failures, [""; 0]);
    assert!(passed > 300, "{passed}");
}
