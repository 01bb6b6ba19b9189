//! The places of targets in their list.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A target's place in the list, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TargetNumber(u32);

impl TargetNumber {
    /// The number of the target at `index` in a slice.
    pub fn at(index: usize) -> Self {
        Self(u32::try_from(index + 1).unwrap_or(u32::MAX))
    }

    /// Its position in a slice of targets. The invalid number 0 gives one that is out of bounds.
    pub fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

impl fmt::Display for TargetNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of targets. It is kept as ranges, so that a long list takes little room in a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Numbers {
    /// The first and the last of each range, in order. No two touch.
    ranges: Vec<(u32, u32)>,
}

impl Numbers {
    /// The position of the first range that does not end before `number`.
    fn position(&self, number: u32) -> usize {
        self.ranges.partition_point(|(_, last)| *last < number)
    }

    /// Whether it has `number`.
    pub fn contains(&self, TargetNumber(number): TargetNumber) -> bool {
        self.ranges.get(self.position(number)).is_some_and(|(first, _)| *first <= number)
    }

    /// Adds `number`.
    pub fn insert(&mut self, number: TargetNumber) {
        if self.contains(number) {
            return;
        }
        let (TargetNumber(number), mut position) = (number, self.position(number.0));
        let mut range = (number, number);
        if self.ranges.get(position).is_some_and(|(first, _)| *first - 1 == number) {
            range.1 = self.ranges.remove(position).1;
        }
        if position > 0 && self.ranges[position - 1].1 + 1 == number {
            position -= 1;
            range.0 = self.ranges.remove(position).0;
        }
        self.ranges.insert(position, range);
    }

    /// Takes `number` out.
    pub fn remove(&mut self, number: TargetNumber) {
        if !self.contains(number) {
            return;
        }
        let (TargetNumber(number), position) = (number, self.position(number.0));
        let (first, last) = self.ranges.remove(position);
        if number < last {
            self.ranges.insert(position, (number + 1, last));
        }
        if first < number {
            self.ranges.insert(position, (first, number - 1));
        }
    }

    /// In order.
    pub fn iter(&self) -> impl Iterator<Item = TargetNumber> {
        self.ranges.iter().flat_map(|(first, last)| (*first..=*last).map(TargetNumber))
    }

    /// How many it has.
    pub fn len(&self) -> usize {
        self.ranges.iter().map(|(first, last)| (*first..=*last).count()).sum()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }
}

impl FromIterator<TargetNumber> for Numbers {
    fn from_iter<T: IntoIterator<Item = TargetNumber>>(numbers: T) -> Self {
        let mut set = Self::default();
        for number in numbers {
            set.insert(number);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_behaves_as_a_set_and_joins_its_ranges() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut numbers, mut set) = (Numbers::default(), BTreeSet::new());
        for _ in 0..2000 {
            let number = TargetNumber::at(random.usize(..20));
            if random.bool() {
                numbers.insert(number);
                set.insert(number);
            } else {
                numbers.remove(number);
                set.remove(&number);
            }
            assert!(numbers.iter().eq(set.iter().copied()));
            assert_eq!(numbers.len(), set.len());
            assert!(numbers.ranges.windows(2).all(|pair| pair[0].1 + 1 < pair[1].0));
        }
    }
}
