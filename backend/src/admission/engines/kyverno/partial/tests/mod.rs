mod library;
mod mutation;
mod validation;
