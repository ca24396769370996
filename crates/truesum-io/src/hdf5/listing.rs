//! The arrays in a file, and the one that a name means.

use std::collections::{BTreeMap, HashMap, VecDeque};

use hdf5_reader::{Dataset, Hdf5File};

use super::element::Element;
use super::{matlab, netcdf4};
use crate::Cause;
use crate::stored::choose;

/// The names of two datasets in one group that are the parts of a complex array.
const PARTS: [[&str; 2]; 2] = [["real", "imag"], ["re", "im"]];

pub(super) struct Listing {
    /// Of any type, by their paths.
    datasets: BTreeMap<String, Dataset>,
    /// A group is listed once. These are its other paths, each with the listed one, and all end in the separator.
    links: HashMap<String, String>,
    /// The last step of each dataset's path, by its address.
    pub names: HashMap<u64, String>,
    is_matlab: bool,
    pub is_netcdf: bool,
}

impl Listing {
    /// A group with a member that cannot be opened, such as a virtual dataset, cannot be listed. Then only what is
    /// `wanted` is looked for.
    pub fn new(file: &Hdf5File, is_matlab: bool, wanted: Option<&str>) -> Result<Listing, Cause> {
        let mut listing = Listing {
            datasets: BTreeMap::new(),
            links: HashMap::new(),
            names: HashMap::new(),
            is_matlab,
            is_netcdf: false,
        };
        if let Err(unlisted) = listing.walk(file) {
            let named = wanted.and_then(|name| Some((name.to_owned(), file.dataset(name).ok()?)));
            listing.datasets.extend([named.ok_or(unlisted)?]);
            listing.links.clear();
        }
        listing.is_netcdf = !is_matlab && netcdf4::is_netcdf(file, listing.datasets());
        Ok(listing)
    }

    fn separator(&self) -> char {
        if self.is_matlab { '.' } else { '/' }
    }

    fn walk(&mut self, file: &Hdf5File) -> Result<(), Cause> {
        let (mut waiting, mut paths) =
            (VecDeque::from([(String::new(), file.root_group()?)]), HashMap::new());
        while let Some((path, group)) = waiting.pop_front() {
            if self.is_matlab && matlab::is_private(&path, &group) {
                continue;
            }
            let listed = paths.entry(group.address()).or_insert_with(|| path.clone());
            if *listed != path {
                self.links.insert(path, listed.clone());
                continue;
            }
            let (groups, datasets) = group.member_names()?;
            for name in groups {
                waiting.push_back((format!("{path}{name}{}", self.separator()), group.group(&name)?));
            }
            for name in datasets {
                let (dataset, own) = (group.dataset(&name)?, name.strip_prefix(netcdf4::NOT_COORDINATES));
                self.names.insert(dataset.address(), name.clone());
                if netcdf4::is_bare_dimension(&dataset) {
                    self.datasets.entry(format!("{path}{name}")).or_insert(dataset);
                } else {
                    self.datasets.insert(format!("{path}{}", own.unwrap_or(&name)), dataset);
                }
            }
        }
        Ok(())
    }

    pub fn datasets(&self) -> impl Iterator<Item = &Dataset> + Clone {
        self.datasets.values()
    }

    /// The datasets of numbers, by their paths.
    pub fn numbers(&self) -> impl Iterator<Item = (&String, &Dataset)> {
        self.datasets.iter().filter(|(_, dataset)| self.is_numbers(dataset))
    }

    /// The one at a path that was listed.
    pub fn dataset(&self, path: &str) -> &Dataset {
        &self.datasets[path]
    }

    /// The listed path of what a path leads to.
    fn resolved(&self, path: &str) -> String {
        let mut resolved = String::new();
        for step in format!("{path}{}", self.separator()).split_inclusive(self.separator()) {
            resolved += step;
            resolved = self.links.get(&resolved).cloned().unwrap_or(resolved);
        }
        resolved.pop();
        resolved
    }

    fn is_numbers(&self, dataset: &Dataset) -> bool {
        Element::of(dataset.dtype()).is_some()
            && !netcdf4::is_bare_dimension(dataset)
            && (!self.is_matlab || matlab::is_numbers(dataset))
    }

    /// The paths of real and imaginary parts, by their group's. NetCDF's variables each have conventions of their own.
    fn pairs(&self) -> BTreeMap<String, [&String; 2]> {
        let mut found = BTreeMap::new();
        for (path, dataset) in
            self.datasets.iter().filter(|(_, dataset)| !self.is_netcdf && self.is_numbers(dataset))
        {
            let (group, name) = path.rsplit_once(self.separator()).unwrap_or(("/", path));
            let is_real = Element::of(dataset.dtype()).is_some_and(|element| element.is_real());
            if is_real && !matlab::is_empty(dataset) && PARTS.as_flattened().contains(&&*name.to_lowercase())
            {
                found.insert((group, name.to_lowercase()), (path, dataset));
            }
        }
        let pair = |group, names: [&str; 2]| {
            let [(real, a), (imaginary, b)] =
                [found.get(&(group, names[0].into()))?, found.get(&(group, names[1].into()))?];
            (a.shape() == b.shape() && a.dtype() == b.dtype())
                .then_some((group.to_owned(), [*real, *imaginary]))
        };
        found
            .keys()
            .filter_map(|(group, _)| PARTS.into_iter().find_map(|names| pair(*group, names)))
            .collect()
    }

    /// An array's name, and its dataset, or those of its two parts. Parts are not listed, but may be named.
    pub fn choose(&self, wanted: Option<&str>) -> Result<(String, Vec<&Dataset>), Cause> {
        let pairs = self.pairs();
        let mut names: BTreeMap<_, _> = self.numbers().collect();
        if wanted.is_none() {
            pairs.values().flatten().for_each(|part| _ = names.remove(part));
            // One array beside empty ones needs no name.
            if pairs.len() + names.values().filter(|dataset| !matlab::is_empty(dataset)).count() == 1 {
                names.retain(|_, dataset| !matlab::is_empty(dataset));
            }
        }
        let wanted = wanted
            .map(|path| Some(self.resolved(path)).filter(|path| !path.is_empty()).unwrap_or("/".into()));
        let name = choose(names.into_keys().chain(pairs.keys()).cloned().collect(), wanted.as_deref())?;
        let paths = pairs.get(&name).map_or(vec![&name], |parts| parts.to_vec());
        Ok((name.clone(), paths.into_iter().map(|path| &self.datasets[path]).collect()))
    }
}
