//! What a function's name says that it does. Only the names of standard libraries say anything.

use super::matching::c_library_name;
use crate::binary::derived::host_of_closure;
use crate::binary::names::{plain, plain_method, plain_of};
use crate::model::language::{Chore, Language};
use crate::model::ownership::is_foreign;
use crate::model::profile::{Function, FunctionId, NodeId, Profile};

pub struct Name {
    /// Without arguments, and with closures taken for the function that they are written in.
    pub path: String,
    pub language: Option<Language>,
}

/// Work whose result could be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Preparation {
    Sorting,
    Compiling,
    Parsing,
    Opening,
}

impl Preparation {
    pub fn in_words(self) -> &'static str {
        ["sorting", "compiling", "parsing", "opening"][self as usize]
    }
}

/// A name with a `*` stands for all that start with it.
const PREPARATIONS: [(Preparation, &str); 4] = [
    (
        Preparation::Sorting,
        "qsort qsort_r std::sort std::stable_sort std::__sort std::__introsort_loop std::ranges::sort core::slice::sort* \
         alloc::slice::sort* alloc::slice::stable_sort sorted list.sort Array.sort java.util.Arrays.sort \
         java.util.Collections.sort java.util.ArrayList.sort sort.Slice sort.SliceStable sort.Sort sort.Ints sort.Strings \
         slices.Sort*",
    ),
    (
        Preparation::Compiling,
        "regcomp pcre_compile pcre2_compile* re2::RE2::RE2 std::basic_regex::basic_regex std::basic_regex::_M_compile \
         regex::regex::string::Regex::new regex::regex::bytes::Regex::new regex::re_unicode::Regex::new \
         regex::builders::* sqlite3_prepare* RegExp.compile Intl.compile java.util.regex.Pattern.compile \
         java.text.SimpleDateFormat.compile regexp.Compile regexp.MustCompile",
    ),
    (
        Preparation::Parsing,
        "sscanf isoc99_sscanf isoc23_sscanf strptime JSON.parse serde_json::de::from_* encoding/json.Unmarshal",
    ),
    (Preparation::Opening, "fopen new_fopen dlopen iconv_open newlocale getpwnam getaddrinfo tzset"),
];

fn is_any(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|it| it == word)
}

impl Name {
    pub fn of(name: &str) -> Self {
        Self::of_plain(&if name.contains(['<', '(', '.', ' ', '@']) { plain(name) } else { name.into() })
    }

    fn of_plain(name: &str) -> Self {
        Self { path: host_of_closure(name), language: None }
    }

    /// By function. A lambda of Python's that other code of the user's calls back is a function in its own right.
    pub fn of_all(profile: &Profile) -> Vec<Self> {
        let mut names = Vec::from_iter(profile.functions.iter().map(Self::of_function));
        let is_own = |it: &FunctionId| profile[*it].language.is_some() && !is_foreign(&profile.module_of(*it).path);
        let is_called_back = |&node: &NodeId| {
            let lambda = profile.function_at(node);
            let mut callers = profile.stack(node).skip(1).map(|it| profile.function_at(it));
            profile[lambda].bare_name().ends_with(".<lambda>")
                && callers.find(is_own).is_some_and(|it| names[it.index()].path != names[lambda.index()].path)
        };
        for lambda in Vec::from_iter(profile.node_ids().filter(is_called_back).map(|it| profile.function_at(it))) {
            names[lambda.index()].path = profile[lambda].bare_name().into();
        }
        names
    }

    pub fn of_function(function: &Function) -> Self {
        let name = match function.language {
            None if function.full_name.ends_with(']') => return Self::of_plain(&plain_of(function)),
            None => return Self::of(&function.name),
            // V8 puts the pattern in the name.
            Some(_) if function.name.starts_with("RegExp: ") => Self::of_plain("RegExp.exec"),
            Some(_) => Self::of_plain(&plain_method(&function.name)),
        };
        Self { language: function.language, ..name }
    }

    /// V8 counts most built-ins as the line that calls them, so only its text can name them.
    pub fn of_built_in_on(code: &str) -> Option<Self> {
        const CALLS: [(&str, &str); 19] = [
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
            ("Object.fromEntries(", "Object.assign"),
            (".getOwnPropertyDescriptors(", "Object.assign"),
            ("JSON.parse(", "JSON.parse"),
            ("new RegExp(", "RegExp.compile"),
            ("new Intl.", "Intl.compile"),
            (".toLocale", "Intl.compile"),
        ];
        const ALLOCATIONS: [&str; 8] =
            ["new Uint", "new Int", "new Float", "new Array", "new Map(", "new Set(", "Buffer.alloc", "Object.create("];
        let allocation = ALLOCATIONS.iter().any(|it| code.contains(it)).then_some(Chore::Allocation.name());
        let path = CALLS.iter().find(|(call, _)| code.contains(call)).map(|(_, path)| *path).or(allocation)?;
        Some(Self { path: path.into(), language: Some(Language::JavaScript) })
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

    /// Whether it is a standard library's function, with one of these as the last part of its name.
    fn is_standard_one_of(&self, list: &str) -> bool {
        (self.is_standard() || self.path.starts_with("Array.")) && is_any(self.last(), list)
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
            || self.enters_the_kernel()
            || self.holds("asm_sysvec el0t_64")
            || is_any(self.in_c(), "memset syscall printf fprintf snprintf fwrite fread sin cos exp log pow sqrt")
    }

    /// A method through which a container or a library compares, hashes or copies the user's objects.
    pub fn is_protocol(&self) -> bool {
        self.language.is_some()
            && is_any(self.last(), "__eq__ __ne__ __lt__ __hash__ __copy__ __deepcopy__ equals hashCode compareTo")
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
        let shifting = "erase _M_erase insert _M_insert_aux _M_insert_rval emplace remove drain splice shift unshift";
        self.is_standard_one_of(shifting) && !self.holds("Map Set") || self.is_one_of("list.pop slices.Delete")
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

    /// A system call that moves no data: the C library's function, or the kernel's.
    pub fn asks_the_kernel(&self) -> bool {
        let name = self.in_c().trim_end_matches("64");
        is_any(
            name.rsplit_once("sys_").map_or(name, |(_, call)| call),
            "ioctl isatty tcgetattr stat fstat lstat fstatat newstat newfstat newlstat newfstatat statx access \
             faccessat faccessat2 readlink readlinkat getcwd lseek fcntl getpid getppid getuid geteuid getrusage \
             uname newuname sched_getaffinity",
        )
    }

    pub fn enters_the_kernel(&self) -> bool {
        self.holds("entry_SYSCALL do_syscall_ el0_svc")
    }

    /// It prints values into a new string.
    pub fn formats(&self) -> bool {
        self.is_one_of(
            "alloc::fmt::format alloc::fmt::format::format_inner std::format std::vformat asprintf fmt.Sprintf \
             fmt.Sprint java.lang.String.format",
        )
    }

    pub fn hashes(&self) -> bool {
        let is_table = self.holds("hashbrown:: hash::map hash::set _Hashtable __hash_table unordered_ _Map_base")
            || self.holds("java.util.HashMap java.util.HashSet runtime.mapaccess runtime.mapassign");
        let goes_through =
            self.holds("Iter iterator Keys Values ~ drop") || is_any(self.last(), "clone fold retain clear");
        let is_function = self.holds("core::hash:: std::hash _Hash_bytes ahash:: rustc_hash:: foldhash:: fnv::")
            || is_any(self.in_c(), "hsearch hsearch_r g_hash_table_lookup g_hash_table_insert");
        is_function || (is_table && !goes_through)
    }

    pub fn matches_a_pattern(&self) -> bool {
        let engines =
            ["regex::", "regex_automata::", "regex_lite::", "fancy_regex::", "re2::", "regexp.", "java.util.regex."];
        let is_engine =
            engines.iter().any(|it| self.path.starts_with(it)) || self.holds("std::regex_ std::__detail::_Executor");
        let steps = ["match", "search", "find", "captures", "replace", "exec", "_dfs", "split", "next"];
        (is_engine && steps.iter().any(|step| self.last().to_lowercase().contains(step)))
            || self.path == "RegExp.exec"
            || self.path.starts_with("re.Pattern.")
            || is_any(self.in_c(), "regexec re_search_internal pcre_exec pcre2_match_8 pcre2_jit_match_8 onig_search")
    }

    pub fn prepares(&self) -> Option<Preparation> {
        let fits = |name: &str| match name.strip_suffix('*') {
            Some(start) => self.path.starts_with(start),
            None => self.path == name || self.in_c() == name,
        };
        PREPARATIONS.iter().find(|(_, names)| names.split_ascii_whitespace().any(fits)).map(|(what, _)| *what)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_librarys_names_say_what_they_do() {
        for (name, expected) in [
            ("std::sort<int*>(int*, int*)", Some(Preparation::Sorting)),
            ("regex::regex::string::Regex::new", Some(Preparation::Compiling)),
            ("regex::regex::string::Regex::is_match", None),
            ("__isoc99_sscanf", Some(Preparation::Parsing)),
            ("Sketch::getSortedView(bool)", None),
            ("app::parse_header::{{closure}}", None),
            ("prepare", None),
        ] {
            assert_eq!(Name::of(name).prepares(), expected, "{name}");
        }
        assert!(Name::of("hashbrown::map::HashMap::insert").hashes());
        assert!(
            !["hashbrown::raw::RawIter::next", "fnv1a_hash", "bcrypt.hashSync"].iter().any(|it| Name::of(it).hashes())
        );
        assert!(!Name::of("app::match_regex").matches_a_pattern());
    }
}
