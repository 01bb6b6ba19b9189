//! Drives the real binary, against scripted providers on loopback that record what they receive.
#![cfg(test)]

mod support;

mod approvals;
mod boundaries;
mod budgets;
mod charges;
mod commands;
mod control_flow;
mod crashes;
mod credentials;
mod delegation;
mod dialects;
mod durability;
mod expressions;
mod faults;
mod guarded_paths;
mod handle;
mod layers;
mod limits;
mod lint;
mod manual;
mod mcp;
mod module_layers;
mod mutation;
mod network;
mod permissions;
mod pitfalls;
mod probe;
mod provider_errors;
mod providers;
mod real_model;
mod released;
mod resume_command;
mod review;
mod routing;
mod sandbox;
mod seams;
mod small_models;
mod stalls;
mod streaming;
mod tools;
mod trust;
mod trust_property;
mod workflow_views;
mod workflows;
