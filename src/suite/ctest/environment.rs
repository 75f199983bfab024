//! The `ENVIRONMENT` and `ENVIRONMENT_MODIFICATION` properties.

use std::ffi::{OsStr, OsString};

use crate::impact::Environment;

/// An error says which modification is wrong, and leaves its value out.
pub fn changed(inherited: &Environment, settings: &[String], modifications: &[String]) -> Result<Environment, String> {
    let mut base = inherited.clone();
    for setting in settings {
        match setting.split_once('=') {
            Some((name, value)) => base.insert(name.into(), value.into()),
            None => base.remove(OsStr::new(setting)),
        };
    }
    let mut result = base.clone();
    for modification in modifications {
        let (name, rest) = modification.split_once('=').unwrap_or((modification, ""));
        let (operation, given) = rest.split_once(':').unwrap_or_default();
        let old = result.remove(OsStr::new(name)).unwrap_or_default();
        let join = |separator: &str, is_appended: bool| {
            let separator = OsStr::new(if old.is_empty() { "" } else { separator });
            let (first, last) = if is_appended { (&*old, given.as_ref()) } else { (given.as_ref(), &*old) };
            Some(OsString::from_iter([first, separator, last]))
        };
        let value = match operation {
            "reset" => base.get(OsStr::new(name)).cloned(),
            "set" => Some(given.into()),
            "unset" => None,
            "string_append" | "string_prepend" => join("", operation.ends_with("append")),
            "path_list_append" | "path_list_prepend" => join(":", operation.ends_with("append")),
            "cmake_list_append" | "cmake_list_prepend" => join(";", operation.ends_with("append")),
            _ => return Err(format!("its ENVIRONMENT_MODIFICATION of {name} has no operation that CTest knows")),
        };
        result.extend(value.map(|value| (name.into(), value)));
    }
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modifications_apply_in_order_after_settings() {
        let value = |modifications: &[&str]| {
            let modifications: Vec<_> = modifications.iter().map(|it| format!("V={it}")).collect();
            changed(&Environment::new(), &["V=a=b".into()], &modifications).map(|mut it| it.remove(OsStr::new("V")))
        };
        assert_eq!(value(&["path_list_prepend:x", "cmake_list_append:y"]), Ok(Some("x:a=b;y".into())));
        assert_eq!(value(&["unset:", "path_list_append:x", "string_prepend:y"]), Ok(Some("yx".into())));
        assert_eq!(value(&["set:x", "reset:"]), Ok(Some("a=b".into())));
        assert_eq!(value(&["unset:"]), Ok(None));
        assert!(value(&["shuffle:x"]).is_err());
    }
}
