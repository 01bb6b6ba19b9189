//! `#[derive(Fields)]`, for the types of `zuno_schema::config`.
//!
//! Keys come from serde's own attribute parser, so they are the ones that deserializing reads.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Container, Data, Field, Style, Variant};
use serde_derive_internals::attr::{RenameRule, TagType};
use serde_derive_internals::{Ctxt, Derive};
use syn::{DeriveInput, Error, GenericArgument, Ident, PathArguments, Type};

/// For a type `T`, defines the trait `TFields` and implements it for every `Cursor<T>`.
///
/// The trait has a method for each field of a struct, or each variant of an untagged enum, which
/// steps to that part. A struct also gets `Keys`, and `Classified` from the `#[untrusted(...)]`
/// that each of its fields must have.
#[proc_macro_derive(Fields, attributes(serde, untrusted))]
pub fn derive_fields(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let context = Ctxt::new();
    let parsed = Container::from_ast(&context, input, Derive::Deserialize, &format_ident!("_"));
    context.check()?;
    let unsupported = || Error::new_spanned(input, "expected a struct or an untagged enum");
    let container = parsed.ok_or_else(unsupported)?;
    let name = &input.ident;
    let (methods, keys) = match (&container.data, container.attrs.tag()) {
        (Data::Struct(Style::Struct, fields), _) => (
            fields.iter().map(field_method).collect::<syn::Result<Vec<_>>>()?,
            [implement_keys(name, fields), implement_classified(name, fields)?]
                .into_iter()
                .collect(),
        ),
        (Data::Enum(variants), TagType::None) => {
            (variants.iter().map(variant_method).collect::<syn::Result<_>>()?, TokenStream::new())
        }
        _ => return Err(unsupported()),
    };
    let fields_trait = format_ident!("{name}Fields");
    let doc = format!("Steps from a cursor at [`{name}`] to each of its parts.");
    Ok(quote! {
        #[doc = #doc]
        pub trait #fields_trait: crate::config::Cursor<#name> {
            #(#methods)*
        }

        impl<C: crate::config::Cursor<#name>> #fields_trait for C {}

        #keys
    })
}

/// The key that a field is written under. A flattened field has none.
fn key<'a>(field: &'a Field<'_>) -> Option<&'a str> {
    if field.attrs.flatten() { None } else { Some(&field.attrs.name().deserialize_name().value) }
}

fn implement_keys(name: &Ident, fields: &[Field<'_>]) -> TokenStream {
    let keys = fields.iter().filter_map(key);
    quote! {
        impl crate::config::Keys for #name {
            const KEYS: &'static [&'static str] = &[#(#keys),*];
        }
    }
}

fn implement_classified(name: &Ident, fields: &[Field<'_>]) -> syn::Result<TokenStream> {
    let mut arms = Vec::new();
    // A key that no field reads is dropped, unless a flattened field takes it.
    let mut otherwise = quote!(Free);
    for field in fields {
        let class = untrusted_class(field)?;
        match key(field) {
            Some(key) => arms.push(quote!(#key => crate::config::Untrusted::#class)),
            None => otherwise = class,
        }
    }
    Ok(quote! {
        impl crate::config::Classified for #name {
            fn untrusted(key: &str) -> crate::config::Untrusted {
                match key {
                    #(#arms,)*
                    _ => crate::config::Untrusted::#otherwise,
                }
            }
        }
    })
}

/// The variant of `Untrusted` that a field's attribute names.
fn untrusted_class(field: &Field<'_>) -> syn::Result<TokenStream> {
    let mut attributes = field.original.attrs.iter();
    let Some(attribute) = attributes.find(|attribute| attribute.path().is_ident("untrusted"))
    else {
        let message = "say whether this key can widen what a run may do, with `#[untrusted(...)]` \
                       and a variant of `config::Untrusted`";
        return Err(Error::new_spanned(field.original, message));
    };
    let class: TokenStream = attribute.parse_args()?;
    if class.to_string() != "Within" {
        return Ok(class);
    }
    let inner = written_type(field.ty);
    Ok(quote!(Within(<#inner as crate::config::Classified>::untrusted)))
}

fn field_method(field: &Field<'_>) -> syn::Result<TokenStream> {
    let Some(key) = key(field) else { return Ok(TokenStream::new()) };
    if field.attrs.aliases().len() > 1 {
        let message = "a cursor follows one key, so it would miss a value under an alias";
        return Err(Error::new_spanned(field.original, message));
    }
    let (method, target) = (&field.member, written_type(field.ty));
    let doc = format!("Steps to `{key}`.");
    Ok(quote! {
        #[doc = #doc]
        fn #method(self) -> Self::To<#target> {
            self.step(#key)
        }
    })
}

fn variant_method(variant: &Variant<'_>) -> syn::Result<TokenStream> {
    let (Style::Newtype, [field]) = (variant.style, variant.fields.as_slice()) else {
        return Err(Error::new_spanned(variant.original, "expected one unnamed field"));
    };
    let name = variant.ident.to_string();
    let method = format_ident!("{}", RenameRule::SnakeCase.apply_to_variant(&name));
    let target = written_type(field.ty);
    let doc = format!("Reads the value in its `{name}` form.");
    Ok(quote! {
        #[doc = #doc]
        fn #method(self) -> Self::To<#target> {
            self.cast()
        }
    })
}

/// `ty` without the `Option` and `Box` around it, which JSON does not show.
fn written_type(ty: &Type) -> &Type {
    if let Type::Path(path) = ty
        && let Some(last) = path.path.segments.last()
        && (last.ident == "Option" || last.ident == "Box")
        && let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = generics.args.first()
    {
        return written_type(inner);
    }
    ty
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::expand;

    #[test]
    fn a_key_that_does_not_say_whether_it_widens_does_not_compile() {
        let silent = parse_quote!(
            struct Sandbox {
                #[untrusted(Free)]
                old: bool,
                new: bool,
            }
        );
        assert!(expand(&silent).unwrap_err().to_string().contains("whether this key can widen"));
        let said = parse_quote!(
            struct Sandbox {
                #[untrusted(Grant)]
                new: bool,
            }
        );
        assert!(expand(&said).is_ok());
    }
}
