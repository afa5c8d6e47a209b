//! Follows parcels through a courier's webhooks. The courier is made up.

mod parcel;
mod courier;

use hookfold_core::{Catalog, InvalidCatalog};

pub fn catalog() -> Result<Catalog, InvalidCatalog> {
    Catalog::built_in().machine::<parcel::Parcel>()?.provider(courier::Courier)
}
