//! The grammars that we have, and what their nodes mean. No two of them give one name different meanings.

use tree_sitter::{Language, Node};

pub fn of_file(path: &str) -> Option<Language> {
    let grammar = match path.rsplit_once('.')?.1 {
        "c" => tree_sitter_c::LANGUAGE,
        "h" | "hh" | "hpp" | "hxx" | "h++" | "cc" | "cpp" | "cxx" | "c++" | "C" | "H" | "inc" | "inl" | "ipp"
        | "tcc" | "tpp" | "cppm" | "ixx" | "cu" | "cuh" => tree_sitter_cpp::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "py" | "pyw" => tree_sitter_python::LANGUAGE,
        // It includes JavaScript.
        "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        _ => return None,
    };
    Some(grammar.into())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Comment,
    /// What is between a string's quotes, but for the expressions in it.
    Text,
    /// Closures are left out where profiles take them for the function that they are written in.
    Function,
    Class,
    Loop,
    Call,
    /// With calls, these make up a chain like `a.iter().sum()`.
    Member,
    Goto,
    Identifier,
    /// Tokens without a structure: the arguments of a Rust macro, or what did not parse.
    Tokens,
    Other,
}

pub fn role(node: Node<'_>) -> Role {
    match node.kind() {
        "comment" | "line_comment" | "block_comment" => Role::Comment,
        "string_content"
        | "string_fragment"
        | "multiline_string_fragment"
        | "raw_string_content"
        | "regex_pattern"
        | "interpreted_string_literal_content"
        | "raw_string_literal_content"
        | "jsx_text" => Role::Text,
        "function_definition"
        | "function_item"
        | "function_declaration"
        | "function_expression"
        | "arrow_function"
        | "generator_function"
        | "generator_function_declaration"
        | "method_definition"
        | "method_declaration"
        | "constructor_declaration"
        | "compact_constructor_declaration" => Role::Function,
        "class_definition" | "class_declaration" => Role::Class,
        "for_statement"
        | "for_in_statement"
        | "enhanced_for_statement"
        | "for_range_loop"
        | "for_expression"
        | "while_statement"
        | "while_expression"
        | "do_statement"
        | "loop_expression"
        | "generator_expression"
        | "list_comprehension"
        | "set_comprehension"
        | "dictionary_comprehension" => Role::Loop,
        "call" | "call_expression" | "method_invocation" | "new_expression" | "object_creation_expression" => {
            Role::Call
        }
        "attribute"
        | "field_expression"
        | "member_expression"
        | "selector_expression"
        | "generic_function"
        | "try_expression" => Role::Member,
        "goto_statement" => Role::Goto,
        "identifier" | "type_identifier" => Role::Identifier,
        "token_tree" | "token_repetition" | "ERROR" => Role::Tokens,
        _ => Role::Other,
    }
}

/// The last word of the name that a definition gives or a call uses: `push` for `self.items.push(1)`.
pub fn name_in(node: Node<'_>) -> Option<Node<'_>> {
    const FIELDS: [&str; 8] =
        ["declarator", "function", "name", "field", "property", "attribute", "constructor", "type"];
    let inner = |node: &_| match Node::kind(node) {
        "reference_declarator" | "parenthesized_declarator" | "generic_type" => Node::named_child(node, 0),
        _ => FIELDS.iter().find_map(|field| Node::child_by_field_name(node, field)),
    };
    std::iter::successors(inner(&node), inner).last()
}
