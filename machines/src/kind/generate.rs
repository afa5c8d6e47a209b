//! Turns the list in `built_in.rs` into code.

/// Makes the enum `Kind`, and for each kind its description and a builder of the same name:
///
/// ```text
/// Refund::new(state, status).amount(amount)     a decoder writes a column
/// values.get(Refund::AMOUNT)                    the fold reads it
/// ```
macro_rules! kinds {
    ($(
        $(#[$doc:meta])*
        $kind:ident in $table:literal follows $machine:ty {
            $($column:ident: $type:ident $(.$property:ident($($argument:expr)?))*,)+
        }
        $(.$kind_property:ident())*
        $(+ evidence { $($evidence:ident: $evidence_type:ty),+ })?
    )+) => { pastey::paste! {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)+
            /// Made by [`Kind::declare`].
            Declared(super::declared::Slot),
        }

        impl Kind {
            /// The built-in kinds.
            pub const ALL: &[Self] = &[$(Self::$kind),+];
            pub(super) const NAMES: &[&str] = &[$(stringify!([<$kind:snake>])),+];

            pub fn description(self) -> &'static super::Description {
                match self {
                    $(Self::$kind => &[<$kind:snake:upper>],)+
                    Self::Declared(slot) => slot.description(),
                }
            }
        }

        $(
            static [<$kind:snake:upper>]: std::sync::LazyLock<super::Description> = std::sync::LazyLock::new(|| {
                super::Description {
                    name: stringify!([<$kind:snake>]),
                    table: $table,
                    comment: None,
                    common_columns: super::Description::COMMON,
                    is_announced: true,
                    own_columns: vec![$(
                        super::Column::new(stringify!($column), super::ColumnType::$type)$(.$property($($argument)?))*
                    ),+],
                    lifecycle: crate::lifecycle::StepTable::of::<$machine>(),
                }
                $(.$kind_property())*
            });

            /// Numbers the columns.
            enum [<$kind Column>] {
                $([<$column:camel>]),+
            }

            $(#[$doc])*
            #[derive(Debug, Clone)]
            pub struct $kind(super::Image);

            impl $kind {
                $(
                    pub const [<$column:upper>]: super::Field<super::values::types::$type> =
                        super::Field::new(Kind::$kind, [<$kind Column>]::[<$column:camel>] as usize);
                )+

                /// `claim` is `None` if the provider's `status` is one that we do not know.
                pub fn new(
                    claim: Option<<$machine as crate::lifecycle::Lifecycle>::Input>,
                    status: Option<&crate::Text>,
                ) -> Self {
                    Self(super::Image::claiming(claim.map(Into::into), status, super::Values::empty(Kind::$kind)))
                }

                $(
                    pub fn $column(mut self, value: Option<super::values::types::$type>) -> Self {
                        self.0.values.set(Self::[<$column:upper>], value);
                        self
                    }
                )+

                $($(
                    pub fn $evidence(mut self, evidence: Option<$evidence_type>) -> Self {
                        self.0.evidence.$evidence = evidence;
                        self
                    }
                )+)?
            }

            impl From<$kind> for super::Image {
                fn from(object: $kind) -> Self {
                    object.0
                }
            }
        )+
    }};
}
