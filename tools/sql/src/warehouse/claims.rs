//! Finds the other tables and partitions that read a folder, so that no statement removes their files.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use hformat::{Error, Result};

use super::{Warehouse, resolve};
use crate::catalog::{Claim, Name, Partition, Table};

/// A table, or one of its partitions.
pub(crate) type Owner<'a> = (&'a Name, Option<&'a str>);

/// Claims by their resolved paths.
pub(crate) struct Claims(BTreeMap<PathBuf, Vec<Claim>>);

impl std::fmt::Display for Claim {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.partition.iter().try_for_each(|name| write!(out, "partition {name} of "))?;
        write!(out, "`{}`", self.table)
    }
}

impl Warehouse {
    /// Every claim. `among` adds those of one table's partitions that have no location of their own.
    pub(crate) fn claims(&self, among: Option<(&Table, &[Partition])>) -> Result<Claims> {
        let mut claims: BTreeMap<PathBuf, Vec<Claim>> = BTreeMap::new();
        // A folder that cannot be reached must not stop statements on other tables.
        let real = |location: &Path| resolve(&self.path(location)).unwrap_or_else(|_| self.path(location));
        for claim in self.catalog.claims()? {
            claims.entry(real(&claim.location)).or_default().push(claim);
        }
        if let Some((table, partitions)) = among {
            let (folder, external) = (real(&table.location), table.definition.external);
            for Partition { name, .. } in partitions.iter().filter(|it| it.location.is_none()) {
                let claim = Claim {
                    table: table.name.clone(),
                    partition: Some(name.clone()),
                    external,
                    location: folder.join(name),
                };
                claims.entry(claim.location.clone()).or_default().push(claim);
            }
        }
        Ok(Claims(claims))
    }
}

impl Claims {
    /// The claims of others at, above or inside a folder, each with whether it lies inside.
    fn others(&self, folder: &Path, owner: Option<Owner<'_>>) -> Result<Vec<(&Claim, bool)>> {
        let real = resolve(folder)?;
        let is_own = |claim: &Claim| {
            owner.is_some_and(|(table, partition)| {
                claim.table == *table
                    && partition.zip(claim.partition.as_deref()).is_none_or(|(own, other)| own == other)
            })
        };
        let above = real.ancestors().filter_map(|it| self.0.get(it)).flatten().map(|claim| (claim, false));
        let after = self.0.range::<Path, _>((Bound::Excluded(&*real), Bound::Unbounded));
        let inside = after.take_while(|(path, _)| path.starts_with(&real)).flat_map(|(_, claims)| claims);
        Ok(above.chain(inside.map(|claim| (claim, true))).filter(|(claim, _)| !is_own(claim)).collect())
    }

    /// Another that reads some of a folder's files, if there is one.
    pub(crate) fn sharer(&self, folder: &Path, owner: Option<Owner<'_>>) -> Result<Option<&Claim>> {
        Ok(self.others(folder, owner)?.first().map(|(claim, _)| *claim))
    }

    /// Refuses a folder whose files another reads.
    pub(crate) fn check_alone(&self, folder: &Path, owner: Option<Owner<'_>>) -> Result<()> {
        self.sharer(folder, owner)?.map_or(Ok(()), |claim| Err(shared(folder, claim)))
    }

    /// Refuses to overwrite a folder that another reads, unless that is an external table laid over it.
    pub(crate) fn check_overwrite(&self, folder: &Path, owner: Option<Owner<'_>>) -> Result<()> {
        let is_sibling = |claim: &Claim| owner.is_some_and(|(table, _)| claim.table == *table);
        let mut others = self.others(folder, owner)?.into_iter();
        others
            .find(|(it, inside)| *inside || !it.external || is_sibling(it))
            .map_or(Ok(()), |(it, _)| Err(shared(folder, it)))
    }
}

fn shared(folder: &Path, claim: &Claim) -> Error {
    Error::usage(format!("{claim} reads files there too"), "give one of them another LOCATION")
        .in_file(folder.display())
}
