//! Reads a whole store back, to settle which of the possible models it is.

use std::collections::BTreeSet;

use oubliette::Result;

use crate::owner::Owner;
use crate::questions::{Question, wrong};

impl Owner<'_> {
    /// Panics if the store is none of them.
    pub fn survey(&mut self) -> Result<()> {
        let mut fitting: Vec<usize> = (0..self.possible.len()).collect();
        self.narrow(&mut fitting, vec![Question::Objects])?;
        let contents = self.possible[fitting[0]].contents();
        self.narrow(&mut fitting, contents)?;
        let sign_ins = self.sign_ins(&fitting);
        self.tally.add("sign-ins", sign_ins.len() as u64);
        self.narrow(&mut fitting, sign_ins)?;
        let probes = self.possible[fitting[0]].probes(&mut self.dice);
        self.narrow(&mut fitting, probes)?;

        if fitting[0] > 0 {
            self.tally.count("unacknowledged writes found whole");
        } else if self.possible.len() > 1 {
            self.tally.count("unacknowledged actions found absent");
        }
        self.possible = vec![self.possible.swap_remove(fitting[0])];
        Ok(())
    }

    /// Keeps the models that give the store's answers.
    fn narrow(&mut self, fitting: &mut Vec<usize>, questions: Vec<Question>) -> Result<()> {
        for question in questions {
            let answer = question.ask(self.store())?;
            let expected = self.possible[fitting[0]].answer(&question);
            fitting.retain(|model| self.possible[*model].answer(&question) == answer);
            assert!(!fitting.is_empty(), "{}", wrong(&question, &answer, &expected));
        }
        Ok(())
    }

    /// Signing in is costly, so it is tried only for an account that is watched or still in doubt.
    fn sign_ins(&self, fitting: &[usize]) -> Vec<Question> {
        let (first, mut tried) = (&self.possible[fitting[0]], BTreeSet::new());
        for (user, last_password) in &self.watched {
            tried.insert((*user, first.users.get(user).map_or(last_password, |it| &it.password)));
        }
        for other in fitting[1..].iter().map(|model| &self.possible[*model]) {
            for (user, account) in other.users.iter().filter(|it| first.users[it.0] != *it.1) {
                tried.extend([(*user, &account.password), (*user, &first.users[user].password)]);
            }
        }
        tried.into_iter().map(|(user, password)| first.sign_in(user, password.clone())).collect()
    }
}
