//! The flags that change a setting, which are made from the list of settings.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use tilescope::Settings;

/// Each flag that was given, with its word.
#[derive(Clone)]
pub struct Flags(Vec<(&'static str, String)>);

/// The words that one stands for. `sweep` takes lists for these flags, as `1,2,4` or `batch=1,2,4`.
fn listed(flag: &str, word: &str) -> Vec<String> {
    let start = match flag {
        "tiles" | "ipus" => 0,
        "dim" => word.find('=').map_or(0, |sign| sign + 1),
        _ => return vec![word.into()],
    };
    word[start..].split(',').map(|item| format!("{}{}", &word[..start], item.trim())).collect()
}

fn set(settings: &mut Settings, flag: &str, word: &str) -> Result<(), String> {
    let mut entries = settings.entries().into_iter().filter(|entry| entry.flag == flag);
    entries.try_for_each(|entry| entry.value.take(word))
}

impl Flags {
    /// Some settings, with those that were given in their place. Of a list, the first counts.
    pub fn over(&self, mut settings: Settings) -> Settings {
        for (flag, word) in &self.0 {
            set(&mut settings, flag, &listed(flag, word)[0])
                .expect("each word was tried as it was parsed");
        }
        settings
    }

    /// The first flag that has a list.
    pub fn with_list(&self) -> Option<&str> {
        self.0.iter().find(|(flag, word)| listed(flag, word).len() > 1).map(|&(flag, _)| flag)
    }

    pub fn combination_count(&self) -> usize {
        self.0.iter().map(|(flag, word)| listed(flag, word).len()).fold(1, usize::saturating_mul)
    }

    /// One for each way to pick from the lists.
    pub fn combinations(&self) -> Vec<Self> {
        self.0.iter().fold(vec![Self(Vec::new())], |starts, &(flag, ref word)| {
            let extended = |start: &Self| {
                let pick = |item| Self([start.0.clone(), vec![(flag, item)]].concat());
                listed(flag, word).into_iter().map(pick).collect::<Vec<_>>()
            };
            starts.iter().flat_map(extended).collect()
        })
    }
}

impl Args for Flags {
    fn augment_args(mut command: Command) -> Command {
        for entry in Settings::default().entries() {
            let flag = entry.flag;
            let tried = move |word: &str| {
                let take = |item: &String| set(&mut Settings::default(), flag, item);
                listed(flag, word).iter().try_for_each(take).map(|()| word.to_string())
            };
            let arg = Arg::new(flag).long(flag).help(entry.help).value_parser(tried);
            let usual = entry.value.words().pop();
            command = command.arg(match (entry.placeholder, usual) {
                (None, _) => arg.num_args(0).default_missing_value("true"),
                (Some(name), _) if entry.value.clear_list() => {
                    arg.value_name(name).action(ArgAction::Append)
                }
                (Some(name), None) => arg.value_name(name),
                (Some(name), Some(usual)) => {
                    arg.value_name(name).help(format!("{} [default: {usual}]", entry.help))
                }
            });
        }
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut flags = Self(Vec::new());
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        for entry in Settings::default().entries() {
            // A switch that is left out has the value `false`, which must not undo a project's setting.
            if matches.value_source(entry.flag) != Some(ValueSource::CommandLine) {
                continue;
            }
            let words = matches.get_many::<String>(entry.flag).into_iter().flatten();
            self.0.extend(words.map(|word| (entry.flag, word.clone())));
        }
        Ok(())
    }
}
