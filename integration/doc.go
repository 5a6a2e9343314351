// Package integration tests Buffet across real processes: its own commands, NATS servers and PostgreSQL.
package integration
