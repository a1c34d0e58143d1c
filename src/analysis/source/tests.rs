use super::*;

/// Asks about the line that holds `HERE`.
fn ask<T>(path: &str, text: &str, question: impl Fn(&SourceCode<'_>, SourceLine) -> T) -> T {
    let line = 1 + text.lines().position(|line| line.contains("HERE")).unwrap() as u32;
    let text = crate::model::text::Text::new(text.into());
    question(&SourceCode::new(&[path.into()], &|_| Some(&text)), SourceLine { file: FileId::at(0), line })
}

/// Of `f`: its length, whether it may loop, and the loops around the line.
fn shape(path: &str, text: &str) -> Option<(usize, bool, usize)> {
    ask(path, text, |source, at| {
        source.function("f", None, at).map(|it| (it.length(), it.may_loop(), it.loops_around(at.line)))
    })
}

#[test]
fn length_and_loops_are_read_in_each_language() {
    for (path, text, expected) in [
        ("a.c", "int a;\nint f(int i) { return a; } // HERE\nint g(void) {\n  for (;;);\n}", (1, false, 0)),
        ("a.c", "KEPT void f(void) { SPIN(5); } // HERE", (1, true, 0)),
        (
            "a.c",
            "static int\nf(int n)\n{\n\tfor (;;)\n\t{\n#if A\n\t\tf(1); // HERE\n#endif\n\t}\n}\nint b;",
            (4, true, 1),
        ),
        ("a.c", "void f(void) {\n  list_for_each(p, q) {\n    FOREACH(r) {\n      g(); // HERE\n}}\n}", (5, true, 2)),
        ("a.cc", "int &A<T>::f() {\nfor (auto x : y)\ng(x); // HERE\n}", (3, true, 1)),
        ("a.rs", "impl A {\n  fn f<T>(\n    a: T,\n  ) {\n    while a {}\n    b(); // HERE\n  }\n}", (5, true, 0)),
        ("a.rs", "fn f() {\n  a.iter()\n    .filter(g)\n    .find(|x| x) // HERE\n}", (4, true, 1)),
        ("a.rs", "fn f() {\n  m!(for x in y {\n    g() // HERE\n  });\n}", (4, true, 1)),
        ("a.rs", "m! { impl A for B {\n  fn f() {\n    g() // HERE\n  }\n} }", (2, false, 0)),
        ("a.c", "void f(void) {\n  again: g(); // HERE\n  goto again;\n}", (3, true, 0)),
        ("a.c", "void f(void) {\n  goto out; // HERE\n  out: g();\n}", (3, false, 0)),
        ("a.py", "def f(a):\n  for x in a:\n    for y in a:\n      g() # HERE\ndef g():\n  pass", (4, true, 2)),
        ("a.py", "def f(a):\n  return [\n    g(x) # HERE\n    for x in a\n  ]", (5, true, 1)),
        ("tool", "#!/usr/bin/env python3\ndef f(a):\n  while a:\n    g() # HERE", (3, true, 1)),
        ("a.go", "package p\nfunc (a *A) f() {\n\tfor range b {\n\t\tg() // HERE\n\t}\n}", (4, true, 1)),
        ("A.java", "class A {\n  @B\n  void f() {\n    for (int x : y)\n      g(); // HERE\n  }\n}", (3, true, 1)),
        ("a.ts", "const f = (a: number[]) => {\n  a.forEach((x) => {\n    g(x); // HERE\n  });\n};", (4, true, 1)),
    ] {
        assert_eq!(shape(path, text), Some(expected), "{text}");
    }
}

#[test]
fn names_strings_and_comments_hold_no_loops() {
    for (path, text) in [
        ("a.py", "def f():\n  loop.run() # HERE"),
        ("a.py", "def f():\n  print('wait for it') # HERE"),
        ("a.js", "function f() {\n  log(`wait for ${it}`, /while/); // for now, HERE\n}"),
        ("a.c", "int f(void) {\n  /* once\n  for all */ return printf(FORMAT, ITERATIONS); // HERE\n}"),
        ("a.rs", "fn f(&self) {\n  self.summary // HERE\n}"),
    ] {
        assert_eq!(shape(path, text), Some((2, false, 0)), "{text}");
    }
    assert_eq!(shape("a.rs", "fn f() {\n  if a.contains(b) {\n    g(); // HERE\n  }\n}"), Some((4, true, 0)));
}

#[test]
fn pythons_division_starts_no_comment() {
    let text = "def f(a):\n  return [x // 2 for x in a] # HERE";
    assert_eq!(shape("a.py", text), Some((2, true, 1)));
    assert_eq!(ask("a.py", text, |it, at| it.code(at)).unwrap(), "return [x // 2 for x in a]");
}

#[test]
fn a_function_is_found_by_its_start_or_as_a_statement() {
    let text = "for (;;) {\n  run(function () {\n    g(); // HERE\n  });\n}";
    let loops =
        |name, first_line| ask("a.js", text, |it, at| Some(it.function(name, first_line, at)?.loops_around(at.line)));
    assert_eq!([loops("(anonymous)", Some(2)), loops(TOP_LEVEL, None), loops("other", None)], [Some(0), Some(1), None]);
}

#[test]
fn a_closure_is_in_the_function_around_it() {
    for (path, text) in [
        ("a.cc", "struct A {\n  void f() {\n    run([] {\n      g(); // HERE\n    });\n  }\n};"),
        ("a.rs", "fn outer() {\n  fn f() {\n    run(|| {\n      g() // HERE\n    })\n  }\n}"),
    ] {
        assert_eq!(ask(path, text, |it, at| it.function_around(at)).unwrap().name, "f", "{text}");
    }
}

#[test]
fn calls_are_named_by_their_last_word() {
    for (path, text) in [
        ("a.cc", "void f() {\n  p->g(ns::h<int>(\"no()\")); // HERE()\n}"),
        ("a.rs", "fn f() {\n  p.g::<u8>(m!(h(1))); // HERE\n}"),
        ("a.py", "def f():\n  p.q.g(h('no()')) # HERE"),
        ("a.go", "package p\nfunc f() { p.g(h()) } // HERE"),
        ("A.java", "class A { void f() { p.g(new h<B>()); } } // HERE"),
        ("a.js", "function f() { p.g(new q.h()); } // HERE"),
    ] {
        let calls = |it: &SourceCode<'_>, at: SourceLine| {
            Vec::from_iter(it.function_around(at).unwrap().calls_on(at.line)).join(" ")
        };
        assert_eq!(ask(path, text, calls), "g h", "{text}");
    }
}

#[test]
fn arguments_are_constant_unless_a_parameter_or_a_loop_feeds_them() {
    for (path, text, expected) in [
        ("a.c", "int f(char *key) {\n  struct config c;\n  parse(&c, settings); // HERE\n}", true),
        ("a.rs", "fn f(text: &str) {\n  let n = text.parse::<f32>(); // HERE\n}", false),
        ("a.c", "int f(char *text) {\n  parse(text); // HERE\n}", false),
        ("a.c", "int f(void) {\n  for (i = 0;; i++) {\n    fill(row, i);\n    parse(row); // HERE\n  }\n}", false),
        ("a.c", "int f(void) {\n  for (i = 0;; i++)\n    sum += parse(TEXT); // HERE\n}", true),
        ("a.py", "def f(key):\n  parse(f\"<{key}>\") # HERE", false),
        ("a.py", "def f(key):\n  parse('key') # HERE", true),
    ] {
        let is_constant =
            ask(path, text, |it, at| it.function_around(at).unwrap().calls_with_constants("parse", at.line));
        assert_eq!(is_constant, expected, "{text}");
    }
}

#[test]
fn one_function_of_a_huge_file_is_read_alone() {
    let others = "int g(void) {\n  return 1;\n}\n".repeat(100_000);
    let text = format!("{others}int f(void) {{\n  for (;;)\n    g(); // HERE\n}}\n{others}");
    assert_eq!(shape("a.c", &text), Some((3, true, 1)));
}

#[test]
fn what_cannot_be_parsed_gives_no_answer() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..900_000).map(|_| random.char(' '..='~')).collect();
    for (path, text) in [("a.cc", noise), ("a.js", "(".repeat(100_000)), ("a.py", "x = 1\n".repeat(1 << 20))] {
        assert_eq!(shape(path, &format!("HERE {text}")), None, "{path}");
    }
    assert_eq!(shape("a.f90", "subroutine f() ! HERE\nend"), None);
}

#[test]
fn a_statement_has_all_its_lines_unless_it_holds_a_function() {
    let lines = |text: &str| ask("a.js", text, |source, at| source.statement(at));
    assert_eq!(lines("function f() {\n  return ( // HERE\n    a ||\n    g()\n  );\n}"), 2..=5);
    assert_eq!(lines("a.forEach((b) => { // HERE\n  g(b);\n});"), 1..=1);
}

#[test]
fn an_await_is_free_to_overlap_unless_the_next_turn_needs_its_result() {
    for (path, body, expected) in [
        ("a.py", "for i in x:\n    total += await g(i) # HERE", true),
        ("a.py", "return [await g(i) for i in x] # HERE", true),
        ("a.py", "for i in x:\n    row = await g(i) # HERE\n    rows[i] = row", true),
        ("a.py", "for i in x:\n    state = await g(state) # HERE", false),
        ("a.py", "for i in x:\n    page = await g(cursor) # HERE\n    cursor = page.next", false),
        ("a.py", "while more:\n    await g() # HERE", false),
        ("a.py", "async for i in x: # HERE\n    g(i)", false),
        ("a.js", "for (let i = 0; i < 9; i++) total += await g(i); // HERE", true),
        ("a.js", "for (const i of x) {\nconst { rows } = await db.query(i); // HERE\n}", true),
        ("a.js", "for (const i of x) {\nconst { next } = await g(at); // HERE\nat = next;\n}", false),
        ("a.js", "for (;;) await g(); // HERE", false),
    ] {
        let text = if path == "a.py" {
            format!("async def f():\n  {body}")
        } else {
            format!("async function f() {{\n{body}\n}}")
        };
        let is_free = ask(path, &text, |source, at| source.function("f", None, at).unwrap().awaits_each_item(at.line));
        assert_eq!(is_free, expected, "{body}");
    }
}
