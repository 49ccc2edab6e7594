//! No branch or address in the chosen scheme depends on a secret.

use oubliette_toolkit::AutoOram;

oubliette_testkit::oram_memcheck_tests!(chosen, AutoOram);
