//! Paths to values in a scene file.

/// The path from the document's root to a value. The default is the root itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DocPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Step {
    Field(&'static str),
    /// A field that the user has named, and that may not exist.
    UserField(String),
    Key(String),
    /// A list index. One past the end appends.
    Item(usize),
}

impl DocPath {
    pub fn of(field: &'static str) -> Self {
        Self::default().field(field)
    }

    pub(crate) fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn field(&self, name: &'static str) -> Self {
        self.join(Step::Field(name))
    }

    pub fn key(&self, name: &str) -> Self {
        self.join(Step::Key(name.into()))
    }

    pub fn item(&self, index: usize) -> Self {
        self.join(Step::Item(index))
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.0
    }

    /// The path of the value that holds this one. The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].into())
    }

    /// Whether this is `ancestor`, or a value inside it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// Where this value is once another has been removed from its list.
    pub fn after_removal_of(&self, removed: &Self) -> Self {
        let mut moved = self.clone();
        if let Some((Step::Item(removed_index), list)) = removed.0.split_last()
            && self.0.starts_with(list)
            && let Some(Step::Item(index)) = moved.0.get_mut(list.len())
            && *index > *removed_index
        {
            *index -= 1;
        }
        moved
    }
}
