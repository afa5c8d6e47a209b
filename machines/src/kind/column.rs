//! What there is to know about a column.

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub column_type: ColumnType,
    pub link: Option<Link>,
    pub in_ties: InTies,
    /// For a built-in kind, these two are in the migrations.
    pub is_indexed: bool,
    pub comment: Option<&'static str>,
    pub(crate) privacy: Privacy,
    pub(crate) origin: Origin,
    pub(crate) presence: Presence,
    pub(crate) prominence: Prominence,
    pub(crate) omission: Omission,
    pub(crate) vintage: Vintage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Id,
    Ids,
    Text,
    Currency,
    /// In the minor units of the row's currency.
    Money,
    Count,
    /// How many decimals the currency has.
    Exponent,
    Boolean,
    Time,
    /// The lines of a subscription.
    Items,
    Json,
    /// Too long for an index.
    LongText,
    /// It may be negative.
    Integer,
    Number,
    /// As `Money`, and it may be negative.
    SignedMoney,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Privacy {
    Public,
    /// It stays out of the feed, and an erasure clears it.
    Personal,
}

/// What a column of ids points at. Erasure follows these to find all of a person's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// The person whose row it is.
    Customer,
    /// The entity that this one is folded with, as a refund is with its payment.
    Parent(BuiltIn),
    /// An entity that repeats this one's details of the buyer. Erasing either erases the other.
    Peer(BuiltIn),
    /// An entity that has many like this one. Erasing it erases them all, but not the reverse.
    Owner(BuiltIn),
}

/// The kinds that the fold has rules of its own for. Rows, and the changes of one event, come in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BuiltIn {
    Payment,
    Refund,
    Dispute,
    Subscription,
    Invoice,
    Checkout,
    Payout,
    BalanceEntry,
}

/// The part that a column takes in ordering events that share a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InTies {
    Ignored,
    /// It is compared with what each event says the previous values were.
    Compared,
    /// It is compared, and where that settles nothing, it goes up rather than down. The first such column decides.
    Rises,
}

/// Where a row gets the value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// From the newest event.
    Stated,
    /// From every event that held the whole object, and from links: an event may name only the latest id.
    Accumulated,
    /// The fold works it out, whatever an event says.
    Derived,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Optional,
    /// A row without it is unsettled, so the provider is asked.
    Expected,
    NeverNull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prominence {
    Detail,
    /// The amount that stands for the row in a list.
    Headline,
    /// The headline, which is due every month. Each value that it has had is kept.
    Monthly,
}

/// What it means when an event holds the whole object, and has no value for the column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Omission {
    Clears,
    /// Providers leave it out of some events, and never take it back.
    Keeps,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vintage {
    /// It is as old as its table.
    Original,
    /// Old rows lack it, so filling it is no change.
    Added,
}

impl Column {
    pub const fn new(name: &'static str, column_type: ColumnType) -> Self {
        Self {
            name,
            column_type,
            link: None,
            in_ties: InTies::Compared,
            is_indexed: false,
            comment: None,
            privacy: Privacy::Public,
            origin: Origin::Stated,
            presence: Presence::Optional,
            prominence: Prominence::Detail,
            omission: Omission::Clears,
            vintage: Vintage::Original,
        }
    }

    /// For a name that is only known at run time. Like its kind, it is never freed.
    pub fn named(name: &str, column_type: ColumnType, comment: Option<&str>) -> Self {
        Self { comment: comment.map(leak), ..Self::new(leak(name), column_type) }
    }

    pub fn is_nullable(&self) -> bool {
        self.presence != Presence::NeverNull
    }

    /// Whether an event can give its value.
    pub fn is_stated(&self) -> bool {
        self.origin != Origin::Derived
    }

    pub fn is_amount(&self) -> bool {
        matches!(self.column_type, ColumnType::Money | ColumnType::SignedMoney)
    }

    /// Whether it is newer than its table.
    pub fn is_added(&self) -> bool {
        self.vintage == Vintage::Added
    }

    /// Whether it stays out of the feed, and an erasure clears it.
    pub fn is_personal(&self) -> bool {
        self.privacy == Privacy::Personal
    }

    /// It stays out of the feed, and an erasure clears it.
    pub const fn personal(self) -> Self {
        Self { privacy: Privacy::Personal, ..self }
    }

    /// It says whose row it is, so that an erasure finds the row.
    pub const fn customer(self) -> Self {
        self.links(Link::Customer).indexed()
    }

    pub const fn indexed(self) -> Self {
        Self { is_indexed: true, ..self }
    }

    /// An event that holds the whole object and lacks this value does not clear it.
    pub const fn lasting(self) -> Self {
        Self { omission: Omission::Keeps, ..self }
    }

    /// Of two events with one time, the one with the higher value is the later.
    pub const fn rises(self) -> Self {
        Self { in_ties: InTies::Rises, ..self }
    }

    /// It is newer than its table. It is not compared, since it could reorder a tie and so change old rows.
    pub const fn added(self) -> Self {
        Self { vintage: Vintage::Added, ..self.uncompared() }
    }

    pub const fn about(self, comment: &'static str) -> Self {
        Self { comment: if comment.is_empty() { None } else { Some(comment.trim_ascii()) }, ..self }
    }

    pub(crate) const fn uncompared(self) -> Self {
        Self { in_ties: InTies::Ignored, ..self }
    }

    pub(crate) const fn links(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }

    pub(crate) const fn accumulated(self) -> Self {
        Self { origin: Origin::Accumulated, ..self }
    }

    pub(crate) const fn derived(self) -> Self {
        Self { origin: Origin::Derived, ..self.uncompared() }
    }

    pub(crate) const fn expected(self) -> Self {
        Self { presence: Presence::Expected, ..self }
    }

    pub(crate) const fn never_null(self) -> Self {
        Self { presence: Presence::NeverNull, ..self }
    }

    pub(crate) const fn headline(self) -> Self {
        Self { prominence: Prominence::Headline, ..self }
    }

    pub(crate) const fn monthly(self) -> Self {
        Self { prominence: Prominence::Monthly, ..self }
    }
}

impl Link {
    /// `None` for a customer, which has no table.
    pub fn target(self) -> Option<BuiltIn> {
        match self {
            Self::Customer => None,
            Self::Parent(kind) | Self::Peer(kind) | Self::Owner(kind) => Some(kind),
        }
    }
}

pub(super) fn leak(text: &str) -> &'static str {
    text.to_owned().leak()
}
