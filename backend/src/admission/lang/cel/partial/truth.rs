//! The result of a boolean expression, as conditions on the free fields.

use std::ops::Not;

use crate::admission::partial::Formula;

/// Where neither condition holds, the expression ends in an error.
#[derive(Clone, Debug)]
pub struct Truth {
    pub is_true: Formula,
    pub is_false: Formula,
}

impl Truth {
    /// CEL's `&&`: one false operand outweighs the errors of the others, so none is taken after it.
    pub fn all(operands: impl IntoIterator<Item = Self>) -> Self {
        let mut true_conditions = Vec::new();
        let mut false_conditions = Vec::new();
        for operand in operands {
            if operand.is_false == Formula::TRUE {
                return Formula::FALSE.into();
            }
            true_conditions.push(operand.is_true);
            false_conditions.push(operand.is_false);
        }
        Self { is_true: Formula::all(true_conditions), is_false: Formula::any(false_conditions) }
    }

    /// CEL's `||`.
    pub fn any(operands: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(operands.into_iter().map(Self::not))
    }

    /// The same result where the condition holds, and an error elsewhere.
    pub fn requiring(self, condition: &Formula) -> Self {
        Self { is_true: condition.clone().and(self.is_true), is_false: condition.clone().and(self.is_false) }
    }

    /// The same result where the condition holds, and true elsewhere.
    pub fn or_true_unless(self, condition: &Formula) -> Self {
        Self { is_true: (!condition.clone()).or(self.is_true), is_false: condition.clone().and(self.is_false) }
    }

    /// The condition under which there is no error.
    pub fn succeeds(&self) -> Formula {
        self.is_true.clone().or(self.is_false.clone())
    }

    /// The condition under which it is true, given that there is no error. There are two ways to say that, and the
    /// shorter one tends to leave out the conditions for success, which may be unknown.
    pub fn value(&self) -> Formula {
        if self.is_false.atom_count() < self.is_true.atom_count() {
            !self.is_false.clone()
        } else {
            self.is_true.clone()
        }
    }
}

/// A test that cannot fail.
impl From<Formula> for Truth {
    fn from(formula: Formula) -> Self {
        Self { is_true: formula.clone(), is_false: !formula }
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        Self { is_true: self.is_false, is_false: self.is_true }
    }
}
