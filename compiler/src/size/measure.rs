//! Measures JSON as a plan file holds it, without keeping the text.

use std::io;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};
use zuno_schema::Digest;
use zuno_schema::plan::{FORMAT, Plan};

/// The two measures that the reader of a plan limits. Arithmetic on them saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Size {
    /// Of the pretty-printed text.
    pub bytes: u64,
    /// As `zuno_schema::json::parse` counts them: one for each `[`, `{` and `,`.
    pub values: u64,
}

impl Size {
    /// The size of `value` as a document of its own. Inside another, its indentation adds to that.
    pub(super) fn of(value: &impl Serialize) -> Self {
        let mut size = Self::default();
        let formatter = ValueCounter { pretty: PrettyFormatter::new(), values: &mut size.values };
        let mut serializer = Serializer::with_formatter(ByteCounter(&mut size.bytes), formatter);
        value.serialize(&mut serializer).expect("a plan has only string keys");
        size
    }

    /// The exact size of the file that `plan` is written to once it is sealed.
    pub(super) fn of_plan_file(plan: &Plan) -> Self {
        #[derive(Serialize)]
        struct Document<'a> {
            format: u64,
            digest: Digest,
            #[serde(flatten)]
            plan: &'a Plan,
        }
        // Every digest has the same length, and computing the real one takes a copy of the plan.
        let document = Document { format: FORMAT, digest: Digest::of_bytes(b""), plan };
        let final_line_break = Self { bytes: 1, values: 0 };
        Self::of(&document) + final_line_break
    }

    pub(super) fn times(self, count: usize) -> Self {
        let count = count as u64;
        Self { bytes: self.bytes.saturating_mul(count), values: self.values.saturating_mul(count) }
    }

    /// The larger of each measure.
    pub(super) fn max(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), values: self.values.max(other.values) }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            values: self.values.saturating_add(other.values),
        }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}

struct ByteCounter<'a>(&'a mut u64);

impl io::Write for ByteCounter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    /// The default would loop over `write`, which is several times slower without optimisation.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        *self.0 += bytes.len() as u64;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes what `pretty` writes, and counts the brackets that open and the commas.
struct ValueCounter<'a> {
    pretty: PrettyFormatter<'static>,
    values: &'a mut u64,
}

impl Formatter for ValueCounter<'_> {
    fn begin_array<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        *self.values += 1;
        self.pretty.begin_array(out)
    }

    fn begin_array_value<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        *self.values += u64::from(!first);
        self.pretty.begin_array_value(out, first)
    }

    fn end_array_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.end_array_value(out)
    }

    fn end_array<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.end_array(out)
    }

    fn begin_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        *self.values += 1;
        self.pretty.begin_object(out)
    }

    fn begin_object_key<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        *self.values += u64::from(!first);
        self.pretty.begin_object_key(out, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.begin_object_value(out)
    }

    fn end_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.end_object_value(out)
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.pretty.end_object(out)
    }
}
