"""The tree-sitter queries that find definitions.

Each pattern captures the defined name as `@name`, and the whole definition under its kind. Where two patterns capture
one name, the earlier wins. The grammars' own `tags.scm` are not used, as they leave out most constants, fields and
aliases, and do not tell a struct from an enum. A decorated definition has patterns so that its decorator leads to it.
"""

from functools import cache
from typing import TYPE_CHECKING

from wakeline.tools.files.grammars import Language, grammar

if TYPE_CHECKING:
    import tree_sitter

_PYTHON = """
(class_definition name: (_) @name) @class
(function_definition name: (_) @name) @function
(decorated_definition (class_definition name: (_) @name) @class)
(decorated_definition (function_definition name: (_) @name) @function)
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @type
(assignment left: [(identifier) @name (pattern_list (identifier) @name) (tuple_pattern (identifier) @name)]) @variable
((assignment left: (attribute object: (identifier) @self attribute: (_) @name)) @attribute (#eq? @self "self"))
"""

_FUNCTION = "[(arrow_function) (function_expression) (generator_function)]"
_DECLARATOR = """(variable_declarator name: [
    (identifier) @name
    (array_pattern (identifier) @name)
    (object_pattern [(shorthand_property_identifier_pattern) @name (pair_pattern value: (identifier) @name)])
]) @variable"""
_DECLARATION = f"[(lexical_declaration {_DECLARATOR}) (variable_declaration {_DECLARATOR})]"
_ECMASCRIPT = f"""
(class_declaration name: (_) @name) @class
(variable_declarator name: (identifier) @name value: (class)) @class
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name value: {_FUNCTION}) @function
(pair key: (property_identifier) @name value: {_FUNCTION}) @method
(assignment_expression left: (member_expression object: (this) property: (_) @name)) @attribute
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: {_FUNCTION}) @function
(program {_DECLARATION})
(export_statement {_DECLARATION})
(arguments (function_expression name: (_) @name) @function)
(assignment_expression right: (function_expression name: (_) @name) @function)
(assignment_expression right: (class name: (_) @name) @class)
(arrow_function body: (class name: (_) @name) @class)
(return_statement (class name: (_) @name) @class)
((assignment_expression
    left: (member_expression object: (_) @self property: (_) @name)
    right: [(object) (array) (string) (number) (call_expression) (new_expression)]
) @variable (#any-of? @self "exports" "module.exports"))
"""

_JAVASCRIPT = f"""{_ECMASCRIPT}
(field_definition property: (_) @name value: {_FUNCTION}) @method
(field_definition property: (_) @name) @field
"""

_TYPESCRIPT = f"""{_ECMASCRIPT}
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(enum_body name: (_) @name @member)
(enum_assignment name: (_) @name) @member
(internal_module name: (_) @name) @module
(module name: (identifier) @name) @module
(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @method
(abstract_method_signature name: (_) @name) @method
(public_field_definition name: (_) @name value: {_FUNCTION}) @method
(public_field_definition name: (_) @name) @field
(interface_body (property_signature name: (_) @name) @field)
(type_alias_declaration value: (object_type (property_signature name: (_) @name) @field))
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @attribute
(ambient_declaration {_DECLARATION})
"""

_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
(method_elem name: (_) @name) @method
(type_spec name: (_) @name type: (struct_type)) @struct
(type_spec name: (_) @name type: (interface_type)) @interface
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(type_spec type: (struct_type (field_declaration_list (field_declaration (field_identifier) @name) @field)))
(const_spec (identifier) @name) @constant
(var_spec (identifier) @name) @variable
"""

_RUST = """
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(enum_variant name: (_) @name) @member
(field_declaration name: (_) @name) @field
(trait_item name: (_) @name) @trait
(impl_item type: (_) @name) @impl
(type_item name: (_) @name) @type
(associated_type name: (_) @name) @type
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @variable
(mod_item name: (_) @name) @module
(macro_definition name: (_) @name) @macro
"""

_SOURCES: dict[Language, str] = {
    "python": _PYTHON,
    "javascript": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": _GO,
    "rust": _RUST,
}


@cache
def definitions_query(language: Language) -> "tree_sitter.Query":
    import tree_sitter

    return tree_sitter.Query(grammar(language), _SOURCES[language])
