//! What a function's name says that it does. These are the names of standard libraries and programmers' usual verbs.

use super::matching::c_library_name;
use crate::binary::derived::host_of_closure;
use crate::binary::names::{plain, plain_method, plain_of};
use crate::model::language::{Chore, Language};
use crate::model::profile::Function;

pub struct Name {
    /// Without arguments, and with closures taken for the function that they are written in.
    pub path: String,
    pub language: Option<Language>,
    is_constructor: bool,
}

/// Work whose result could be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Preparation {
    Sorting,
    Compiling,
    Parsing,
    Constructing,
}

fn is_any(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}

impl Name {
    pub fn of(name: &str) -> Self {
        Self::of_plain(&if name.contains(['<', '(', '.', ' ', '@']) { plain(name) } else { name.into() })
    }

    fn of_plain(name: &str) -> Self {
        let path = host_of_closure(name);
        let is_constructor = path.rsplit("::").nth(1).is_some_and(|owner| path.rsplit("::").next() == Some(owner));
        Self { path, language: None, is_constructor }
    }

    pub fn of_function(function: &Function) -> Self {
        let name = match function.language {
            None if function.full_name.ends_with(']') => return Self::of_plain(&plain_of(function)),
            None => return Self::of(&function.name),
            // V8 puts the pattern in the name.
            Some(_) if function.name.starts_with("RegExp: ") => Self::of_plain("RegExp.exec"),
            Some(_) => Self::of_plain(&plain_method(&function.name)),
        };
        let is_class = function.language == Some(Language::JavaScript) && name.last().starts_with(char::is_uppercase);
        Self { language: function.language, is_constructor: is_class || function.name.contains("<init>"), ..name }
    }

    /// V8 counts most built-ins as the line that calls them, so only its text can name them.
    pub fn of_built_in_on(code: &str) -> Option<Self> {
        const CALLS: [(&str, &str); 17] = [
            (".shift()", "Array.shift"),
            (".unshift(", "Array.unshift"),
            (".splice(", "Array.splice"),
            (".includes(", "Array.includes"),
            (".indexOf(", "Array.indexOf"),
            (".lastIndexOf(", "Array.indexOf"),
            (".sort(", "Array.sort"),
            (".concat(", "Array.concat"),
            (".slice(", "Array.slice"),
            ("[...", "Array.slice"),
            ("{...", "Object.assign"),
            ("{ ...", "Object.assign"),
            ("Object.assign(", "Object.assign"),
            ("JSON.parse(", "JSON.parse"),
            ("new RegExp(", "RegExp.compile"),
            ("new Intl.", "Intl.compile"),
            (".toLocale", "Intl.compile"),
        ];
        const ALLOCATIONS: [&str; 7] =
            ["new Uint", "new Int", "new Float", "new Array", "new Map(", "new Set(", "Buffer.alloc"];
        let allocation = ALLOCATIONS.iter().any(|it| code.contains(it)).then_some(Chore::Allocation.name());
        let path = CALLS.iter().find(|(call, _)| code.contains(call)).map(|(_, path)| *path).or(allocation)?;
        Some(Self { path: path.into(), language: Some(Language::JavaScript), is_constructor: false })
    }

    pub fn is(&self, chore: Chore) -> bool {
        self.path == chore.name()
    }

    fn is_one_of(&self, list: &str) -> bool {
        is_any(&self.path, list)
    }

    /// As its source declares it.
    pub fn last(&self) -> &str {
        self.path.rsplit([':', '.']).next().unwrap_or_default()
    }

    fn in_c(&self) -> &str {
        if self.language.is_some() { "" } else { c_library_name(&self.path) }
    }

    fn holds(&self, parts: &str) -> bool {
        parts.split_ascii_whitespace().any(|part| self.path.contains(part))
    }

    /// `getSortedView` is `get sorted view`.
    fn words(&self) -> String {
        let (mut spaced, mut previous) = (String::new(), ' ');
        for c in self.last().chars() {
            spaced.extend((c.is_uppercase() && previous.is_lowercase()).then_some(' '));
            spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
            previous = c;
        }
        spaced
    }

    fn has_word(&self, list: &str) -> bool {
        self.words().split_ascii_whitespace().any(|word| is_any(word, list))
    }

    /// A verb comes first, as in `new_parser`, or last, as in `xml_parser_new`.
    fn has_verb(&self, list: &str) -> bool {
        let words = self.words();
        let mut words = words.split_ascii_whitespace();
        words.next().into_iter().chain(words.last()).any(|word| is_any(word, list))
    }

    pub fn is_standard(&self) -> bool {
        [
            "std::",
            "core::",
            "alloc::",
            "hashbrown::",
            "__",
            "_IO_",
            "_int_",
            "_dl_",
            "runtime.",
            "java.",
            "java/",
            "jdk",
        ]
        .iter()
        .any(|prefix| self.path.starts_with(prefix))
    }

    /// For a capture that names no modules: nothing of the user's runs under it.
    pub fn is_system(&self) -> bool {
        self.allocates()
            || self.copies()
            || self.compares()
            || self.measures_text()
            || self.transfers()
            || self.handles_a_fault()
            || self.holds("entry_SYSCALL do_syscall_ asm_sysvec el0_svc el0t_64")
            || is_any(self.in_c(), "memset syscall printf fprintf snprintf fwrite fread sin cos exp log pow sqrt")
    }

    /// A basic operation of a container, a string or memory, whose cost is decided by its caller.
    pub fn is_primitive(&self) -> bool {
        self.is_plumbing()
            || self.has_word(
                "append prepend push pop insert remove find search bsearch bisect lookup get set put contains index nth at \
                 len length count size next last tail",
            )
    }

    /// A search that halves its range is as quick as can be, so only its callers can save anything.
    pub fn bisects(&self) -> bool {
        self.has_word("bsearch bisect bisearch binsearch") || self.words().contains("binary search")
    }

    /// A method through which a container or a library compares, hashes or copies the user's objects.
    pub fn is_protocol(&self) -> bool {
        self.language.is_some()
            && is_any(self.last(), "__eq__ __ne__ __lt__ __hash__ __copy__ __deepcopy__ equals hashCode compareTo")
    }

    /// One that does no work of its own, even where it calls a library.
    pub fn is_plumbing(&self) -> bool {
        self.last().starts_with("operator")
            || self.has_verb("new from into")
            || self.has_word(
                "alloc malloc calloc realloc xmalloc xcalloc xrealloc xstrdup strdup free xfree grow reserve drop clone \
                 eq ne equal equals cmp compare hash",
            )
    }

    /// It answers a question, so callers expect it to be cheap.
    pub fn is_query(&self) -> bool {
        self.has_word(
            "get is has match matches satisfies find lookup contains check compare cmp eval evaluate query valid validate \
             resolve allowed",
        )
    }

    pub fn allocates(&self) -> bool {
        let prefixes = ["_rjem_", "je_", "mi_", "tc_"];
        let name = prefixes.iter().fold(self.in_c(), |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
        is_any(
            name,
            "malloc calloc realloc free posix_memalign aligned_alloc memalign malloc_consolidate unlink_chunk sysmalloc",
        ) || ["operator new", "operator delete"].iter().any(|prefix| name.starts_with(prefix))
            || self
                .holds("__rdl_ __rust_alloc __rust_realloc __rust_dealloc finish_grow grow_amortized runtime.mallocgc")
            || self.is(Chore::Allocation)
    }

    /// Called once for each allocation, unlike the allocator's outer and inner functions.
    pub fn gives_memory(&self) -> bool {
        is_any(self.in_c(), "malloc calloc realloc posix_memalign aligned_alloc memalign") && !self.holds("_int_")
    }

    pub fn uses_a_socket(&self) -> bool {
        self.holds("send recv")
    }

    pub fn copies(&self) -> bool {
        is_any(self.in_c(), "memcpy mempcpy strcpy stpcpy")
            || (self.is_standard() && self.last() == "clone" && self.holds("Vec String Map Set"))
            || self.is_one_of(
                "list.copy list.__add__ tuple.__add__ dict.copy set.copy deepcopy copy.deepcopy Array.shift Array.unshift \
                 Array.splice Array.concat Array.slice Object.assign structuredClone System.arraycopy runtime.memmove",
            )
    }

    pub fn compares(&self) -> bool {
        is_any(self.in_c(), "memcmp memcmpeq bcmp strcmp strncmp strcasecmp strcasecmp_l strncasecmp_l")
    }

    /// It goes through a whole text to find its end, or a place in it.
    pub fn measures_text(&self) -> bool {
        is_any(self.in_c(), "strlen strcat strncat wcslen strchr strrchr strstr memchr rawmemchr")
            || self.holds("core::str::count core::str::iter::Chars::advance_by")
    }

    /// In an array, it moves all the elements after the one that it adds or removes.
    pub fn shifts(&self) -> bool {
        self.has_word("erase insert remove drain splice shift unshift dequeue front") && !self.holds("realloc Map Set")
            || self.is_one_of("list.pop slices.Delete")
    }

    pub fn handles_a_fault(&self) -> bool {
        self.holds("page_fault do_mem_abort")
    }

    /// It compares strings, or goes through an array for a value.
    pub fn searches(&self) -> bool {
        let is_linear =
            self.holds("core::slice::contains slice_contains std::find std::__find_if") || self.path == "lfind";
        self.compares() || is_linear || self.scans_a_list()
    }

    pub fn scans_a_list(&self) -> bool {
        self.is_one_of(
            "list.__contains__ tuple.__contains__ list.index list.count list.remove Array.includes Array.indexOf \
             java.util.ArrayList.indexOf java.util.LinkedList.indexOf \
             java.util.LinkedList.node slices.Contains slices.Index",
        )
    }

    pub fn transfers(&self) -> bool {
        let name = self.in_c().trim_end_matches("_nocancel").trim_end_matches("64");
        is_any(name, "read write pread pwrite readv writev recv send recvfrom sendto recvmsg sendmsg")
            || self.holds("ksys_read ksys_write ksys_pread ksys_pwrite __sys_recv __sys_send")
            || self.is_one_of("syscall.read syscall.write readSync writeSync appendFileSync")
    }

    pub fn hashes(&self) -> bool {
        let is_table = self.holds("hashbrown:: hash::map hash::set _Hashtable __hash_table unordered_ _Map_base")
            || self.holds("java.util.HashMap java.util.HashSet runtime.mapaccess runtime.mapassign");
        let goes_through = self.holds("Iter iterator Keys Values ~") || self.has_word("drop clone fold retain clear");
        let is_digest = self.holds("sha Sha SHA md5 Md5 MD5 blake Blake crypt digest Digest");
        let is_function = self.holds("core::hash:: Hasher _Hash_bytes std::hash")
            || self.has_word("hash rehash hsearch siphash fnv murmur xxh");
        !is_digest && (is_function || (is_table && !goes_through))
    }

    fn is_regex(&self) -> bool {
        self.holds("regex Regex RegExp pcre re2:: onig sre_ std::__detail::_Executor std::__detail::_Compiler")
            || self.path.starts_with("re.Pattern.")
            || is_any(self.in_c(), "regcomp regexec re_search_internal re_compile_internal regfree")
    }

    pub fn matches_a_pattern(&self) -> bool {
        self.is_regex()
            && (self.has_word("regexec match matches search find captures replace replacen exec dfs split next")
                || self.path.starts_with("re.Pattern."))
    }

    pub fn prepares(&self) -> Option<Preparation> {
        let is_constructor = self.is_constructor;
        let builds = is_constructor || self.has_verb("new build init initialize create make setup load construct");
        let fills_a_table =
            self.holds("Map:: Set:: std::map std::set unordered_") && (is_constructor || self.has_word("from"));
        Some(match () {
            _ if self.path.starts_with('[') => return None,
            _ if self.has_word("sort sorted qsort introsort ipnsort driftsort") => Preparation::Sorting,
            _ if self.has_word("compile regcomp prepare")
                || (self.is_regex() && (builds || self.last() == "from_str")) =>
            {
                Preparation::Compiling
            }
            _ if self.has_word("parse tokenize deserialize sscanf strptime") || self.last() == "from_str" => {
                Preparation::Parsing
            }
            _ if is_any(self.in_c(), "fopen new_fopen dlopen iconv_open newlocale getpwnam getaddrinfo tzset") => {
                Preparation::Constructing
            }
            _ if fills_a_table || (builds && !self.is_standard() && !self.allocates()) => Preparation::Constructing,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_by_their_words() {
        for (name, expected) in [
            ("Sketch::getSortedView(bool)", Some(Preparation::Sorting)),
            ("resort_name", None),
            ("regex::regex::string::Regex::new", Some(Preparation::Compiling)),
            ("regex::regex::string::Regex::is_match", None),
            ("app::parse_header::{{closure}}", Some(Preparation::Parsing)),
            ("geo::Grid::Grid", Some(Preparation::Constructing)),
            ("std::collections::hash::map::HashMap::from_iter", Some(Preparation::Constructing)),
            ("alloc::vec::Vec::from_iter", None),
            ("operator new", None),
            ("open_new_blocks", None),
        ] {
            assert_eq!(Name::of(name).prepares(), expected, "{name}");
        }
        assert!(["hashbrown::map::HashMap::insert", "fnv1a_hash"].iter().all(|name| Name::of(name).hashes()));
        assert!(!["hashbrown::raw::RawIter::next", "sha256_hash"].iter().any(|name| Name::of(name).hashes()));
    }
}
