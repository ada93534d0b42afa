//! Enums that serve as array indices or bit numbers.

/// Defines an enum without fields, along with `ALL` and `COUNT`, so that no second list has to be kept in step with it.
macro_rules! indexed_enum {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)+ }) => {
        $(#[$meta])*
        $visibility enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            pub const COUNT: usize = Self::ALL.len();
            /// Every variant, each at the index `variant as usize`.
            pub const ALL: [Self; [$(stringify!($variant)),+].len()] = [$(Self::$variant),+];
        }
    };
}
pub(crate) use indexed_enum;
