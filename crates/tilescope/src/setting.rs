//! One setting, to and from the words of a command line or an attribute.

use std::collections::BTreeMap;

pub struct Entry<'a> {
    field: &'static str,
    /// Without its dashes. It is also the attribute's name.
    pub flag: &'static str,
    /// What the help calls its value. A switch has none.
    pub placeholder: Option<&'static str>,
    pub help: &'static str,
    pub value: &'a mut dyn Setting,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(
        field: &'static str,
        usage: &'static str,
        help: &'static str,
        value: &'a mut dyn Setting,
    ) -> Self {
        let mut words = usage.split(' ');
        let flag = words.next().unwrap_or(usage);
        Self { field, flag, placeholder: words.next(), help: help.trim(), value }
    }

    /// Its name in JavaScript, and in a stored project.
    pub fn camel_name(&self) -> String {
        let mut words = self.field.split('_');
        let first = words.next().unwrap_or_default().to_string();
        words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
    }
}

pub trait Setting {
    /// A list adds the word, and anything else becomes it.
    fn take(&mut self, word: &str) -> Result<(), String>;
    fn words(&self) -> Vec<String>;
    /// Empties a list, and says whether it is one.
    fn clear_list(&mut self) -> bool {
        false
    }
}

macro_rules! one_word {
    ($($ty:ty),*) => {$(
        impl Setting for $ty {
            fn take(&mut self, word: &str) -> Result<(), String> {
                *self = word.parse::<Self>().map_err(|fault| fault.to_string())?;
                Ok(())
            }

            fn words(&self) -> Vec<String> {
                vec![self.to_string()]
            }
        }
    )*};
}

one_word!(bool, f64, u32, u64, usize, String);

impl<T: Setting + Default> Setting for Option<T> {
    fn take(&mut self, word: &str) -> Result<(), String> {
        self.get_or_insert_default().take(word)
    }

    fn words(&self) -> Vec<String> {
        self.iter().flat_map(T::words).collect()
    }
}

impl Setting for Vec<String> {
    fn take(&mut self, word: &str) -> Result<(), String> {
        self.push(word.into());
        Ok(())
    }

    fn words(&self) -> Vec<String> {
        self.clone()
    }

    fn clear_list(&mut self) -> bool {
        self.clear();
        true
    }
}

impl Setting for BTreeMap<String, usize> {
    fn take(&mut self, word: &str) -> Result<(), String> {
        let (name, size) = word.split_once('=').ok_or("it needs a name, `=` and a value")?;
        self.insert(name.into(), size.parse().map_err(|fault| format!("`{size}`: {fault}"))?);
        Ok(())
    }

    fn words(&self) -> Vec<String> {
        self.iter().map(|(name, size)| format!("{name}={size}")).collect()
    }

    fn clear_list(&mut self) -> bool {
        self.clear();
        true
    }
}
