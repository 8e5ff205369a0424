mod library;
mod mutation;
mod setup;
mod validation;
