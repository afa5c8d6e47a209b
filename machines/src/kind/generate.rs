//! Turns the description of a kind into code.

/// Describes a kind: its table, its lifecycle and its columns. It makes a builder of the same name.
///
/// ```text
/// Refund::new(state, status).amount(amount)     a decoder writes a column
/// values.get(Refund::AMOUNT)                    the fold reads it
/// ```
#[macro_export]
macro_rules! kind {
    (
        $(#[doc = $doc:literal])*
        $kind:ident in $table:literal follows $machine:ty {
            $(
                $(#[doc = $column_doc:literal])*
                $column:ident: $type:ident $(.$property:ident($($argument:expr)?))*,
            )+
        }
        $(.$kind_property:ident($($kind_argument:expr)?))*
        $(+ evidence { $($evidence:ident: $evidence_type:ty),+ })?
    ) => { $crate::for_macros::paste! {
        $(#[doc = $doc])*
        #[derive(Debug, Clone)]
        pub struct $kind($crate::Image);

        // A block of its own keeps these names out of the caller's module.
        const _: () = {
            use ::std::sync::LazyLock;
            use $crate::{Image, Kind, Text};
            use $crate::kind::{Column, ColumnType, Description, Field, Machine, Values, types};
            use $crate::lifecycle::{Lifecycle, StepTable};

            static STEPS: LazyLock<StepTable> = LazyLock::new(StepTable::of::<$machine>);
            static DESCRIPTION: Description = Description::compiled(
                [stringify!([<$kind:snake>]), $table, concat!($($doc),*)],
                &[$(
                    Column::new(stringify!($column), ColumnType::$type)
                        .about(concat!($($column_doc),*))
                        $(.$property($($argument)?))*
                ),+],
                &STEPS,
            )
            $(.$kind_property($($kind_argument)?))*;

            enum Place {
                $([<$column:camel>]),+
            }

            impl Machine for $kind {
                const KIND: Kind = Kind::of(&DESCRIPTION);
            }

            impl $kind {
                $(
                    pub const [<$column:upper>]: Field<types::$type> =
                        Field::new(<Self as Machine>::KIND, Place::[<$column:camel>] as usize);
                )+

                /// `claim` is `None` if the provider's `status` is one that we do not know.
                pub fn new(claim: Option<<$machine as Lifecycle>::Claim>, status: Option<&Text>) -> Self {
                    Self(Image::claiming(claim.map(Into::into), status, Values::empty(<Self as Machine>::KIND)))
                }

                $(
                    pub fn $column(mut self, value: Option<types::$type>) -> Self {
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

            impl From<$kind> for Image {
                fn from(object: $kind) -> Self {
                    object.0
                }
            }
        };
    }};
}
