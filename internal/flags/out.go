package flags

import "github.com/buffet-io/buffet/internal/store"

// Out says where results are written.
type Out struct {
	Out      string `required:"" env:"BUFFET_OUT" placeholder:"DIR" help:"The directory for the results."`
	Database string `env:"BUFFET_DATABASE" placeholder:"URL" help:"A PostgreSQL URL, to use instead of SQLite in that directory."`
}

// Options returns the place as the store takes it.
func (o Out) Options() store.Options { return store.Options{Dir: o.Out, Database: o.Database} }
