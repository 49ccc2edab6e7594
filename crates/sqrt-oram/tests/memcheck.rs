//! No branch or address in Square-Root ORAM depends on a secret.

use oubliette_sqrt_oram::SqrtOram;

oubliette_testkit::oram_memcheck_tests!(square_root, SqrtOram);
