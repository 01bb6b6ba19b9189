//! Finds the type of an expression, and reports what is wrong in it.

use zuno_schema::expression::{
    Expr, Field, Function, Kind, Loop, Operator, Presence, Type, Variable,
};

use super::checker::{Checker, Typed};
use super::facts::{Fact, Path};
use super::names::Names;
use super::observed::{Among, Observed};
use super::operators::Operand;
use super::outputs::always_present;
use super::{calls, operators};
use crate::raised::{maybe_absent, wrong_type};

impl Checker<'_> {
    pub(super) fn type_of(&mut self, expr: &Expr, names: &Names<'_>) -> Type {
        self.infer(expr, names).kind
    }

    /// The type of `expr`, which must be a kind of `wanted`.
    pub(super) fn expect(&mut self, expr: &Expr, names: &Names<'_>, wanted: &Type) -> Type {
        let kind = self.type_of(expr, names);
        if kind == Type::Never || kind.base() == wanted {
            return kind;
        }
        self.mismatch(expr, &kind, &wanted.to_string())
    }

    pub(super) fn condition(&mut self, expr: &Expr, names: &Names<'_>) -> Typed {
        let typed = self.infer(expr, names);
        if !matches!(typed.kind, Type::Bool | Type::Never) {
            self.mismatch(expr, &typed.kind, "a boolean");
        }
        Typed { kind: Type::Bool, ..typed }
    }

    /// The type of the items of `expr`, which must be a list.
    pub(super) fn item_of(&mut self, expr: &Expr, names: &Names<'_>) -> Type {
        match self.type_of(expr, names) {
            Type::List(item) => Type::clone(&item),
            Type::Never => Type::Never,
            other => self.mismatch(expr, &other, "a list"),
        }
    }

    pub(super) fn infer(&mut self, expr: &Expr, names: &Names<'_>) -> Typed {
        match &expr.kind {
            Kind::Literal(value) => Typed { known: value.as_bool(), ..literal_type(value).into() },
            Kind::Variable(_) | Kind::Field(..) | Kind::Index(..) => self.read(expr, names).into(),
            Kind::Has(tested) => self.has(tested, names),
            Kind::List(items) => {
                let kinds = Vec::from_iter(items.iter().map(|item| self.type_of(item, names)));
                Type::list(kinds.iter().fold(Type::Never, |all, kind| all.join(kind))).into()
            }
            Kind::Object(members) => {
                let mut field = |value| always_present(self.type_of(value, names));
                Type::object(members.iter().map(|(key, value)| (key, field(value)))).into()
            }
            Kind::Not(operand) => self.condition(operand, names).negated(),
            Kind::Negate(operand) => match self.type_of(operand, names) {
                kind if operators::is_number(&kind) || kind == Type::Never => {
                    kind.base().clone().into()
                }
                other => self.mismatch(operand, &other, "a number").into(),
            },
            Kind::Binary(operator @ (Operator::And | Operator::Or), left, right) => {
                self.logical(*operator, [left, right], names)
            }
            Kind::Binary(operator, left, right) => {
                let sides = [left, right].map(|side| self.operand(side, names));
                operators::binary(self, expr, *operator, sides, names)
            }
            Kind::Choice(test, then, otherwise) => {
                self.choice(test, [then, otherwise], names).into()
            }
            Kind::Call(function, arguments) => self.call(*function, arguments, names).into(),
            Kind::Loop(each) => self.each(each, names).into(),
            _ => Type::Unknown.into(),
        }
    }

    /// A variable or a part of one, which must be there.
    fn read(&mut self, expr: &Expr, names: &Names<'_>) -> Type {
        let Field { kind, presence, .. } = self.look_up(expr, names);
        let path = Path::of(expr);
        let is_shown =
            |fact: fn(Path) -> Fact| path.clone().is_some_and(|path| names.facts.has(&fact(path)));
        if presence != Presence::Always && !is_shown(Fact::Present) {
            let span = self.span(&expr.range);
            let guard = self.guard_for(expr);
            self.report(maybe_absent::report(self.text_of(expr), &guard, &presence, span));
        }
        match &path {
            Some(path) => names.facts.narrow(path, &kind),
            None => kind,
        }
    }

    /// The condition that shows `expr` to be there.
    fn guard_for(&self, expr: &Expr) -> String {
        let text = self.text_of(expr);
        match &expr.kind {
            Kind::Index(object, key) => {
                format!("{} in {}", self.text_of(key), self.text_of(object))
            }
            Kind::Field(object, key) if text.ends_with(']') => {
                format!("'{key}' in {}", self.text_of(object))
            }
            _ => format!("has({text})"),
        }
    }

    fn has(&mut self, tested: &Expr, names: &Names<'_>) -> Typed {
        let Field { kind, presence, .. } = self.look_up(tested, names);
        let is_sure = presence == Presence::Always && kind != Type::Never;
        Typed {
            known: is_sure.then_some(true),
            ..Typed::showing(Path::of(tested).map(Fact::Present))
        }
    }

    fn look_up(&mut self, expr: &Expr, names: &Names<'_>) -> Field {
        let field = self.find(expr, names);
        if let Some(focus) = self.focus
            && self.observed.is_none()
            && self.span(&expr.word).contains(focus)
        {
            let among = match &expr.kind {
                Kind::Field(object, _) => Among::MembersOf(self.type_of(object, names)),
                _ => Among::variables_like(expr, names),
            };
            let (span, text) = (self.span(&expr.word), self.text_of(expr).to_owned());
            self.observed = Some(Observed { span, text, field: field.clone(), among });
        }
        field
    }

    fn find(&mut self, expr: &Expr, names: &Names<'_>) -> Field {
        match &expr.kind {
            Kind::Variable(variable) => match names.get(variable) {
                Some(field) => field.clone(),
                None => always_present(self.unknown_variable(expr, variable, names)),
            },
            Kind::Field(object, name) => match self.type_of(object, names) {
                Type::Object(shape) => match (shape.fields.get(name), &shape.rest) {
                    (Some(field), _) => field.clone(),
                    (None, Some(rest)) => Field::new(rest.clone(), Presence::Maybe),
                    (None, None) => always_present(self.unknown_field(expr, object, name, &shape)),
                },
                Type::Never => always_present(Type::Never),
                other if name == "length" || name == "size" => {
                    let (text, span) = (self.text_of(object), self.span(&expr.range));
                    let finding = wrong_type::report(text, &other, "an object", span);
                    always_present(self.report(finding.help(format!("write `size({text})`"))))
                }
                other => always_present(self.mismatch(object, &other, "an object")),
            },
            Kind::Index(object, index) => match self.type_of(object, names) {
                Type::List(item) => {
                    self.expect(index, names, &Type::Int);
                    always_present(Type::clone(&item))
                }
                Type::Object(ref shape) if let Some(rest) = &shape.rest => {
                    self.expect(index, names, &Type::String);
                    let any = shape
                        .fields
                        .values()
                        .fold(rest.clone(), |all, field| all.join(&field.kind));
                    Field::new(any, Presence::Maybe)
                }
                Type::Never => always_present(Type::Never),
                other => always_present(self.mismatch(
                    object,
                    &other,
                    "a list or an object with free keys",
                )),
            },
            _ => always_present(self.type_of(expr, names)),
        }
    }

    fn operand<'e>(&mut self, expr: &'e Expr, names: &Names<'_>) -> Operand<'e> {
        let kind = self.type_of(expr, names);
        let mut owner = Type::Unknown;
        if let Kind::Field(object, _) = &expr.kind
            && Path::of(object).is_some()
        {
            // Its faults are reported already.
            let reported = self.findings.len();
            owner = self.type_of(object, names);
            self.findings.truncate(reported);
        }
        Operand { expr, kind, owner }
    }

    fn logical(
        &mut self,
        operator: Operator,
        [left, right]: [&Expr; 2],
        names: &Names<'_>,
    ) -> Typed {
        // `a || b` is `!(!a && !b)`.
        let flip = |typed: Typed| if operator == Operator::Or { typed.negated() } else { typed };
        let left = flip(self.condition(left, names));
        let right = flip(self.condition(right, &names.knowing(&left.if_true)));
        let known = match (left.known, right.known) {
            (Some(false), _) | (_, Some(false)) => Some(false),
            (first, second) => first.and(second),
        };
        let (if_true, if_false) =
            (left.if_true.and(&right.if_true), left.if_false.or(&right.if_false));
        flip(Typed { kind: Type::Bool, if_true, if_false, known })
    }

    /// Parsing has checked the number of arguments. All but the first are strings.
    fn call(&mut self, function: Function, arguments: &[Expr], names: &Names<'_>) -> Type {
        let Some((first, others)) = arguments.split_first() else { return Type::Never };
        for other in others {
            self.expect(other, names, &Type::String);
        }
        let kind = self.type_of(first, names);
        calls::call(self, function, first, &kind, others)
    }

    fn choice(&mut self, test: &Expr, [then, otherwise]: [&Expr; 2], names: &Names<'_>) -> Type {
        let test = self.condition(test, names);
        let first = self.type_of(then, &names.knowing(&test.if_true));
        let second = self.type_of(otherwise, &names.knowing(&test.if_false));
        if operators::is_number(&first)
            && operators::is_number(&second)
            && first.base() != second.base()
        {
            return self.mismatch(otherwise, &second, &first.to_string());
        }
        first.join(&second)
    }

    fn each(&mut self, each: &Loop, names: &Names<'_>) -> Type {
        let item = self.item_of(&each.list, names);
        let mut inside = names.inner();
        inside.define(Variable::Local(each.variable.clone()), item);
        let passed = each.test.as_ref().map(|test| self.condition(test, &inside).if_true);
        match &each.result {
            Some(result) => {
                Type::list(self.type_of(result, &inside.knowing(&passed.unwrap_or_default())))
            }
            None => Type::Bool,
        }
    }
}

fn literal_type(value: &serde_json::Value) -> Type {
    match value {
        serde_json::Value::Bool(_) => Type::Bool,
        serde_json::Value::String(_) => Type::String,
        serde_json::Value::Number(number) if number.is_i64() => Type::Int,
        serde_json::Value::Number(_) => Type::Double,
        _ => Type::Null,
    }
}
